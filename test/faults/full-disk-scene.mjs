// Runs in a mount namespace, with a small disk of its own at the path that it is given, and prints what happened.
import { appendFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { Rookery } from '../../dist/index.js'

const disk = process.argv[2]
const [home, filler] = [join(disk, 'home'), join(disk, 'filler')]
const start = () => Rookery.start({ home, onWarning: () => {} })
const outcomeOf = (call) =>
  call.then(
    () => 'stored',
    ({ code }) => code,
  )
const read = async (node) =>
  (await node.channels.read('general')).map(({ envelope }) => envelope.payload.name)
const post = (node, name) => outcomeOf(node.channels.post('general', { name, bulk: 'x'.repeat(100_000) }))

function fill() {
  try {
    for (let mebibytes = 0; mebibytes < 200; mebibytes++) appendFileSync(filler, Buffer.alloc(2 ** 20))
  } catch (error) {
    if (error.code !== 'ENOSPC') throw error
  }
}

let node = await start()
const seen = { before: await post(node, 'before') }
await node.channels.join('old')
await node.channels.leave('old')
fill()
seen.changesWhileFull = await Promise.all(
  [
    node.channels.join('old', { keepMs: 1000 }),
    node.channels.leave('general'),
    node.channels.post('general', {}, { replyTo: 'no such post' }),
    node.polls.open('general', { title: 'Quota?', options: ['yes', 'no'] }),
  ].map(outcomeOf),
)
seen.joinedWhileFull = (await node.channels.list()).map(({ name }) => name)
seen.foundWhileFull = (await node.channels.search('before')).length
seen.whileFull = await post(node, 'refused')
seen.mailWhileFull = await outcomeOf(node.mail.send(node.identity.did, 'refused'))
seen.readWhileFull = await read(node)
seen.doctor = (await node.doctor()).find(({ check }) => check === 'store').level
rmSync(filler)
seen.after = await post(node, 'after')

// This one is let in while there is room, and meets a full disk in LevelDB.
let isSettled = false
const caught = post(node, 'caught').finally(() => (isSettled = true))
fill()
await delay(300)
seen.caughtWaits = !isSettled
seen.readWhileCaught = await read(node)
rmSync(filler)
seen.caught = await caught
seen.last = await post(node, 'last')

await node.close()
node = await start()
seen.afterRestart = await read(node)
await node.close()
console.log(JSON.stringify(seen))
