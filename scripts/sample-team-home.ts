// Writes the home of a team's only member into FOLDER/home, and what it holds into FOLDER/contents.json. The record has
// a snapshot with some of everything, and blocks after it. test/release opens it. Its keys guard nothing.
import { renameSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { Rookery } from '../dist/index.js'
import { teamContentsOf } from '../test/release/contents.js'

const folder = resolve(process.argv[2] ?? 'sample')
const home = join(folder, 'home')
const node = await Rookery.start({ home, logLevel: 'silent' })
const { recoveryFile } = await node.team.create('acme', { as: 'alice', capabilities: ['review'] })
renameSync(recoveryFile, join(home, 'recovery.json'))

async function addSomeOfEverything(name: string): Promise<void> {
  await node.team.invite({ uses: 2 })
  await node.kv.put(name, { kept: true })
  await node.kv.put('gone', 1)
  await node.kv.delete('gone')
  const build = await node.tasks.create(name, { title: 'Build', key: 'build', input: [1] })
  await node.tasks.create(name, { title: 'Test', after: [build.id], maxAttempts: 2 })
  await node.tasks.claim(build.id)
  await node.tasks.submit(build.id, 'built')
  const { pollId } = await node.polls.open(name, {
    title: 'Ship it?',
    options: ['yes', 'no'],
    creatorClose: true,
  })
  await node.polls.vote(pollId, 'yes')
  await node.polls.close(pollId)
}

await addSomeOfEverything('early')
// This passes the size at which a snapshot is taken, and leaves nothing in it.
await Promise.all([node.kv.put('padding', ' '.repeat(255_000)), node.kv.delete('padding')])
await addSomeOfEverything('late')
writeFileSync(join(folder, 'contents.json'), `${JSON.stringify(await teamContentsOf(node), null, 2)}\n`)
await node.close()
// A restart turns the journal into a table, which compresses the padding.
await (await Rookery.start({ home })).close()
for (const name of ['run', 'node.log', 'process.json', 'store/LOG', 'store/LOG.old'])
  rmSync(join(home, name), { recursive: true, force: true })
