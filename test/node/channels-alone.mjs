// Runs two nodes that have no feature, passes a post between them, and prints it with every module that was loaded.
import { register } from 'node:module'
import { join } from 'node:path'

const report = `export function load(url, context, next) { writeSync(1, url + '\\n'); return next(url, context) }`
register(`data:text/javascript,${encodeURIComponent(`import { writeSync } from 'node:fs'; ${report}`)}`)

const dist = (path) => import(`../../dist/${path}.js`)
const { pino } = await import('pino')
const { Directory } = await dist('core/directory/directory')
const { Origin } = await dist('core/home/origin')
const { TwinAlarm } = await dist('core/home/twin')
const { readOnceThere } = await dist('core/channels/reading')
const { Node } = await dist('node/node')
const { meshFor } = await dist('node/reach')
const { createKey } = await dist('node/home/key-file')
const { Store } = await dist('store/store')

async function start(home, peers) {
  const warn = console.error
  const store = await Store.open(join(home, 'store'))
  const key = await createKey(home)
  const directory = await Directory.load(store.records('directory'), key.identity.did, false)
  const network = await meshFor({ listen: [], announce: [] }, { key, store, directory, warn }, false)
  const [origin, twin, logger] = [new Origin(store), new TwinAlarm(warn), pino({ level: 'silent' })]
  const node = new Node(
    { key, store, network, directory, home, alfNetwork: 'devnet', origin, twin, logger, warn },
    [],
  )
  await node.start(peers, ['general'])
  await node.connect()
  return node
}

const alice = await start(join(process.argv[2], 'alice'), [])
const bob = await start(join(process.argv[2], 'bob'), alice.status().addresses)
await alice.core.channels.post({ channel: 'general', type: 'intel', payload: 'hello' })
const [{ envelope }] = await readOnceThere(
  bob.core.channels.log('general'),
  0,
  1,
  new AbortController().signal,
)
console.log(`Bob read ${envelope.payload}`)
await Promise.all([alice.close(), bob.close()])
