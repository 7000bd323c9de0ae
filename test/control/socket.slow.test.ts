import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { runningProcess } from '../../dist/control/process-file.js'
import { socketOf } from '../../dist/control/socket.js'
import { Rookery } from '../../dist/index.js'
import { cliOn } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'
import { pretendToBe } from '../support/platform.js'

const OTHER_USER = 54321
const asRoot = it.runIf(process.getuid() === 0)

const socketIn = (home) => join(home, 'run/control.sock')
const modeOf = (path) => statSync(path).mode & 0o777

/** The home of the node that answers a command in `home`. */
async function homeServedIn(home) {
  const client = await Rookery.connect({ home })
  return (await client.status().finally(() => client.close())).home
}

/** Listens at `path`, and collects all that it is sent. */
async function listenAt(path) {
  const heard = []
  const server = createServer((socket) =>
    socket.on('data', (bytes) => heard.push(bytes)).on('error', () => {}),
  )
  await once(server.listen(path), 'listening')
  onTestFinished(() => void server.close())
  return heard
}

/** The node never gets to look at its socket, like one that is paused. */
function startNodeWithoutChecks() {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] })
  onTestFinished(() => vi.useRealTimers())
  return startNode()
}

async function crashedHome() {
  const cli = cliOn()
  const child = cli.launch('up')
  await once(child.stdout, 'data')
  child.kill('SIGKILL')
  await child.closed
  return cli.home
}

it('is stopped by a command that runs right after its socket was removed', async () => {
  const cli = cliOn()
  const { pid } = (await cli.up()).value
  rmSync(socketIn(cli.home))
  expect(await cli.json('down')).toMatchObject({ status: 0, value: { pid } })
  expect(existsSync(join(cli.home, 'process.json'))).toBe(false)
  expect((await cli.json('status')).error.code).toBe('not_running')
})

it.each([
  ['its socket is removed', 'rm run/control.sock'],
  ['its folder is removed', 'rm -r run'],
  ['its socket is replaced by a file', 'rm run/control.sock && touch run/control.sock'],
  ['its socket is replaced by a dead one', 'cp -a run/control.sock run/x && mv run/x run/control.sock'],
  ['the home is opened to everyone', 'chmod -R 777 .'],
])('answers at once, and restores a private socket, after %s', async (_, command) => {
  const { home } = await startNode()
  execFileSync('sh', ['-c', command], { cwd: home })
  expect(await homeServedIn(home)).toBe(home)
  await expect.poll(() => [modeOf(join(home, 'run')), modeOf(socketIn(home))]).toEqual([0o700, 0o600])
  expect(readFileSync(join(home, 'node.log'), 'utf8')).toContain('has been restored')
})

it('answers after the socket of a long home was cleaned out of /tmp', async () => {
  const { home } = await startNode({ home: join(scratch(), 'long'.repeat(40)) })
  rmSync((await socketOf(home)).path)
  expect(await homeServedIn(home)).toBe(home)
})

it('keeps its clients, and opens their streams, after its socket was removed', async () => {
  const bob = await startNode()
  const { home } = await startNode({ peers: bob.addresses })
  const alice = await Rookery.connect({ home })
  onTestFinished(() => alice.close())
  rmSync(join(home, 'run'), { recursive: true })
  // Bob does not listen for streams, and only a node that was reached can find that out.
  await expect(alice.streams.open(bob.identity.did)).rejects.toMatchObject({ code: 'not_allowed' })
  expect((await alice.status()).home).toBe(home)
})

it('refuses a second node by name although the socket of the first was removed', async () => {
  const { home } = await startNode()
  rmSync(socketIn(home))
  await expect(startNode({ home })).rejects.toThrow(`pid ${process.pid}`)
})

it('names the process, and how to stop it, if the socket stays away', async () => {
  const { home } = await startNodeWithoutChecks()
  rmSync(socketIn(home))
  const message = expect.stringContaining(`"kill ${process.pid}" stops the node`)
  await Promise.all([
    expect(homeServedIn(home)).rejects.toMatchObject({ code: 'unreachable', message }),
    expect(startNode({ home })).rejects.toMatchObject({ code: 'already_running', message }),
  ])
})

it.each(['-a', '-al', '-as'])('is not reached from a copy of its home that cp %s made', async (flags) => {
  const { home } = await startNodeWithoutChecks()
  const copy = join(scratch(), 'copy')
  execFileSync('cp', [flags, home, copy])
  await expect(homeServedIn(copy)).rejects.toMatchObject({ code: 'not_running' })
  // Like a node of version 0.1.0, this one now has no record of its process and keeps the shared socket.
  rmSync(join(home, 'process.json'))
  expect(await homeServedIn(home)).toBe(home)
})

it('gives up a socket that was linked into a copy, for the sake of clients that do not check', async () => {
  const { home } = await startNode()
  const copy = join(scratch(), 'copy')
  execFileSync('cp', ['-al', home, copy])
  await expect.poll(() => statSync(socketIn(copy)).nlink).toBe(1)
  await expect(once(connect(socketIn(copy)), 'connect')).rejects.toMatchObject({ code: 'ECONNREFUSED' })
  expect(await homeServedIn(home)).toBe(home)
})

it("leaves another node's socket alone when that starts where its own home was", async () => {
  const first = await startNodeWithoutChecks()
  renameSync(first.home, join(scratch(), 'moved'))
  const second = cliOn(first.home)
  const { agentId } = (await second.up()).value
  const before = statSync(socketIn(first.home)).ctimeMs
  await vi.advanceTimersByTimeAsync(1000)
  expect(statSync(socketIn(first.home)).ctimeMs).toBe(before)
  expect((await second.json('status')).value.agentId).toBe(agentId)
})

it('takes the record of a crashed node for stale although its process id is in use again', async () => {
  const home = await crashedHome()
  const path = join(home, 'process.json')
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), pid: process.pid }))
  await expect(homeServedIn(home)).rejects.toMatchObject({ code: 'not_running' })

  pretendToBe('darwin')
  expect(await runningProcess(home)).toMatchObject({ pid: process.pid })
  utimesSync(path, 0, 0)
  expect(await runningProcess(home)).toBeUndefined()
})

it('starts after a crash and chmod -R', async () => {
  const home = await crashedHome()
  execFileSync('chmod', ['-R', 'g+rwX,o+rX', home])
  await startNode({ home })
  expect(modeOf(join(home, 'run'))).toBe(0o700)
  expect(await homeServedIn(home)).toBe(home)
})

asRoot('starts after a crash and chown -R, and answers after another while it runs', async () => {
  const home = await crashedHome()
  execFileSync('chown', ['-R', String(OTHER_USER), home])
  await expect(homeServedIn(home)).rejects.toMatchObject({ code: 'not_running' })
  await startNode({ home })
  execFileSync('chown', ['-R', String(OTHER_USER), home])
  expect(await homeServedIn(home)).toBe(home)
  expect(statSync(join(home, 'run')).uid).toBe(0)
})

asRoot.each(['run', 'run/control.sock'])('sends nothing when %s belongs to another user', async (owned) => {
  const home = scratch()
  mkdirSync(join(home, 'run'))
  chmodSync(join(home, 'run'), 0o777)
  const heard = await listenAt(socketIn(home))
  chownSync(join(home, owned), OTHER_USER, OTHER_USER)
  await expect(homeServedIn(home)).rejects.toMatchObject({
    code: 'file_error',
    message: expect.stringContaining(`${join(home, owned)} belongs to another user`),
  })
  await startNode({ home })
  expect(await homeServedIn(home)).toBe(home)
  expect(heard).toEqual([])
})

asRoot("deletes none of another user's files to get its folder", async () => {
  const home = scratch()
  mkdirSync(join(home, 'run'))
  writeFileSync(join(home, 'run/notes'), 'kept')
  chownSync(join(home, 'run'), OTHER_USER, OTHER_USER)
  await expect(startNode({ home })).rejects.toMatchObject({ code: 'file_error' })
  expect(readFileSync(join(home, 'run/notes'), 'utf8')).toBe('kept')
})
