// Reads one channel of a home, and prints it or the code of the error. It has a process of its own,
// because LevelDB may abort on a table that makes no sense.
import { Rookery, type RookeryError } from '../../dist/index.js'

const [home, peer] = process.argv.slice(2)
const onWarning = (): void => {}

try {
  if (peer) await Rookery.repair({ home, onWarning })
  const node = await Rookery.start({ home, onWarning })
  try {
    if (peer) {
      await node.peers.connect(peer)
      await node.channels.join('general')
      for (let tries = 0; tries < 200 && !(await node.channels.list())[0]?.lastSync; tries++)
        await new Promise((resolve) => setTimeout(resolve, 50))
    }
    console.log(JSON.stringify(await node.channels.read('general', { after: 0 })))
  } finally {
    await node.close()
  }
} catch (error) {
  console.log(JSON.stringify((error as RookeryError).code))
}
