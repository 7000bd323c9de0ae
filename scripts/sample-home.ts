// Writes a small home with some of everything into FOLDER/home, and what it holds into FOLDER/contents.json.
// test/release opens one from each format. Its key guards nothing.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { Rookery } from '../dist/index.js'
import { contentsOf } from '../test/release/contents.js'

const folder = resolve(process.argv[2] ?? 'sample')
const home = join(folder, 'home')
const wait = { waitMs: 30_000 }
const peer = await Rookery.start({ home: mkdtempSync(join(tmpdir(), 'rookery-')), join: ['general'] })
let node = await Rookery.start({ home, join: ['general'], quota: 2 ** 40, logLevel: 'silent' })
await peer.peers.connect(String(node.addresses[0]))

const { envelope } = await peer.channels.post('general', { message: `Grüße, ${node.identity.agentId}` })
await node.channels.post('general', { message: 'a reply' }, { replyTo: envelope.id })
const voters = [node.identity.did, peer.identity.did]
const { pollId } = await node.polls.open('general', { title: 'Ship it?', options: ['yes', 'no'], voters })
const task = await node.tasks.create('general', { title: 'Count', description: 'To three' })
for await (const { storedSeq } of peer.channels.follow('general', { after: 0 })) if (storedSeq === 4) break
for (const voter of [node, peer]) await voter.polls.vote(pollId, 'yes', wait)
await peer.tasks.claim(task.id, wait)
await peer.tasks.submit(task.id, [1, 2, 3], wait)

await peer.mail.send(node.identity.did, { subject: 'In', content: 'to the sample' }, wait)
await node.mail.send(peer.identity.did, 'from the sample', wait)
const group = await node.groups.create('council')
await node.groups.invite(group.id, peer.identity.did, wait)
await peer.groups.accept(group.id, wait)
await node.groups.post(group.id, 'in private')
await node.dms.send(peer.identity.did, { message: 'a direct message' })

// A hole and a tombstone, in a channel that is then left.
await node.channels.import([await peer.channels.post('notes', 'unwanted')])
await node.channels.post('notes', 'kept')
await node.channels.join('notes', { allow: [] })
await node.channels.leave('notes')
await node.channels.block('agent_0123456789abcdef')
await peer.close()
rmSync(peer.home, { recursive: true })
await node.peers.forget(peer.identity.did)

// A restart turns the journal into a table, so that the home has one of each.
await node.close()
node = await Rookery.start({ home })
await node.channels.post('general', { message: 'in the journal' })
writeFileSync(join(folder, 'contents.json'), `${JSON.stringify(await contentsOf(node), null, 2)}\n`)
await node.close()
for (const name of ['run', 'node.log', 'process.json', 'store/LOG', 'store/LOG.old'])
  rmSync(join(home, name), { recursive: true, force: true })
