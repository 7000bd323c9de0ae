// On Unix a pipe's name is a relative path, so the logic for Windows runs here over a socket in a scratch folder.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, rmSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { beforeEach, expect, it, onTestFinished } from 'vitest'
import { connectTo } from '../../dist/control/client.js'
import { authenticateClient, authenticateNode } from '../../dist/control/pipe-handshake.js'
import { ControlServer } from '../../dist/control/server.js'
import { socketOf } from '../../dist/control/socket.js'
import { scratch } from '../support/fixtures.js'
import { pretendToBe } from '../support/platform.js'

const REQUEST = `${JSON.stringify({ id: 1, name: 'stop', input: {} }).padEnd(100)}\n`

beforeEach(() => {
  const before = process.cwd()
  process.chdir(scratch())
  onTestFinished(() => process.chdir(before))
  pretendToBe('win32')
})

async function serve(home = scratch()) {
  const asked = []
  const server = new ControlServer(async (name) => {
    asked.push(name)
    return `did ${name}`
  })
  onTestFinished(() => server.stopListening())
  await server.listen(home)
  return { ...(await socketOf(home)), asked, server }
}

async function listenAt(path, accept) {
  const server = createServer((socket) => accept(socket.on('error', () => {})))
  await once(server.listen(path), 'listening')
  onTestFinished(() => void server.close())
}

async function call(home, name) {
  const link = await connectTo(home)
  return link.call(name, {}).finally(() => link.close())
}

it('serves a client that can read the home, also after its secret was removed', async () => {
  const { home, folder } = await serve()
  expect(await call(home, 'status')).toBe('did status')
  rmSync(folder, { recursive: true })
  expect(await call(home, 'doctor')).toBe('did doctor')
})

it('does nothing for a client that skips the handshake, or sends back the proof of the node', async () => {
  const { path, asked } = await serve()
  expect(await buffer(connect(path).end(REQUEST))).toHaveLength(64)

  const echoing = connect(path).on('error', () => {})
  echoing.write(randomBytes(32))
  const [nonceAndProof] = await once(echoing, 'data')
  await once(echoing.end(Buffer.concat([nonceAndProof.subarray(32), Buffer.from(REQUEST)])), 'close')
  expect(asked).toEqual([])
})

it('sends only a nonce to a program that took the name of the pipe', async () => {
  const { home, path, server } = await serve()
  server.stopListening()
  const heard = []
  await listenAt(path, (socket) => socket.on('data', (bytes) => heard.push(bytes)).write(randomBytes(64)))
  await expect(call(home, 'post')).rejects.toThrow('does not know the secret')
  expect(Buffer.concat(heard)).toHaveLength(32)
  await expect(serve(home)).rejects.toMatchObject({ code: 'listen_failed' })
})

it('takes no proof that was made for another pipe with the same secret', async () => {
  const { path, secretFile } = await serve()
  const secret = readFileSync(secretFile)
  await listenAt('other', (socket) => authenticateClient(socket, { path: 'other', secret }))
  expect(await authenticateNode(connect('other'), { path, secret })).toBe(false)
})

it('says that no node runs after one has stopped', async () => {
  const { home, server } = await serve()
  server.stopListening()
  await expect(call(home, 'status')).rejects.toMatchObject({ code: 'not_running' })
})
