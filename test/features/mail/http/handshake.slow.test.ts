import { once } from 'node:events'
import { expect, it, onTestFinished, vi } from 'vitest'
import { WebSocketServer } from 'ws'
import { authFrame, Greeter, serverIn } from '../../../../src/protocol/alf/handshake.js'
import { SigningKey } from '../../../../src/protocol/ed25519.js'
import { LIMITS } from '../../../../src/protocol/limits.js'
import { keyOf, range } from '../../../support/fixtures.js'
import { socketTo, startHub, watched } from '../../../support/hub.js'
import { contentsOf, didOf, homeOf, letter, startAgent } from '../../../support/mail.js'
import { describeVectors } from '../../../support/vectors.js'
import { opened } from '../../../support/web-agent.js'

const socketOn = (hub) => socketTo(`${hub.origin}/agents/${hub.identity.did}/ws`)

describeVectors(
  'alf/ws-auth.json',
  ({ now_ms: now, keys, handshake, server_cases, client_cases, frame_cases }) => {
    const seedOf = (name) => Buffer.from(keys[name].seed_hex, 'hex')
    async function homeAtThatTime(name) {
      vi.useFakeTimers({ toFake: ['Date'], now })
      onTestFinished(() => vi.useRealTimers())
      return homeOf(name, undefined, seedOf(name))
    }

    it('writes the frame that the reference writes', () => {
      expect(authFrame(new SigningKey(seedOf('alice')), now, handshake.auth.nonce)).toEqual(handshake.auth)
    })

    it.each(server_cases)(
      'as a server, judges $name',
      async ({ name, allow_unsigned, frame, reference, strict }) => {
        const mail = { requireSignature: !allow_unsigned }
        const bob = await startHub('bob', undefined, { home: await homeAtThatTime('bob'), mail })
        const greet = async () => {
          const socket = await socketOn(bob)
          socket.send(JSON.stringify(frame))
          await once(socket, 'message')
          return socket
        }
        if (name.includes('second time')) await greet()
        const { frames, closed } = await greet()
        if (strict?.valid ?? reference.reply.success) expect(frames[0]).toMatchObject(reference.reply)
        else expect([frames[0].success, await closed]).toEqual([false, 4001])
      },
    )

    it.each(client_cases)('as a client, judges $name', ({ expected_did, reply, reference, strict }) => {
      const isProven = serverIn(reply, handshake.auth) === (expected_did ?? keys.bob.did)
      expect(isProven).toBe(strict?.valid ?? reference.server_verified)
    })

    it.each(frame_cases)('as a client, deals with $name', async ({ frame, binary = false, reference }) => {
      const alice = await startAgent('alice', undefined, { home: await homeAtThatTime('alice') })
      const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
      onTestFinished(() => server.close())
      await once(server, 'listening')
      const connecting = once(server, 'connection')
      const sending = alice.mail.send(keys.bob.did, {
        content: 'hi',
        url: `ws://127.0.0.1:${server.address().port}`,
      })
      const socket = watched((await connecting)[0])
      await expect.poll(() => socket.frames).toHaveLength(1)
      socket.send(
        JSON.stringify(new Greeter(new SigningKey(seedOf('bob'))).answer(socket.frames[0], false, now).reply),
      )
      await sending

      socket.send(frame, { binary })
      socket.ping()
      const closeCode = await Promise.race([socket.closed, once(socket, 'pong').then(() => null)])
      expect({ delivered: (await alice.mail.list()).length > 0, close_code: closeCode }).toEqual(reference)
    })
  },
)

it('closes with the code for each fault', async () => {
  const bob = await startHub('bob')
  expect(await (await socketTo(`${bob.origin}/agents/nobody/ws`)).closed).toBe(4004)

  const mute = await socketOn(bob)
  for (const _ of range(LIMITS.earlyFrames + 1)) mute.send('{}')
  expect(await mute.closed).toBe(4001)

  const alice = await socketOn(bob)
  alice.send(letter('alice', 'bob', { payload: { content: 'early' } }))
  alice.send(JSON.stringify(authFrame(keyOf('alice'), Date.now())))
  alice.send(letter('carol', 'bob'))
  expect(await alice.closed).toBe(4003)
  expect(await contentsOf(bob)).toEqual(['early'])
})

it('keeps mail until a socket proves its key, and shows it only ciphertext before', async () => {
  const bob = await startHub('bob')
  const socket = await socketOn(bob)
  socket.send(JSON.stringify(authFrame(keyOf('alice'), Date.now())))
  await once(socket, 'message')
  const plain = await bob.mail.send(didOf('alice'), { content: 'plain', level: 1 })
  const secret = await bob.mail.send(didOf('alice'), 'secret')
  const contents = () => socket.frames.slice(2).map((frame) => opened(frame, 'alice').payload.content)
  await expect.poll(contents).toEqual(['secret'])
  expect((await bob.mail.sent(secret.id)).state).toBe('queued')

  socket.send(letter('alice', 'bob', { payload: { parent_id: socket.frames[1].id } }))
  for (const { id } of [plain, secret])
    await expect.poll(async () => (await bob.mail.sent(id)).state).toBe('delivered')
  expect(contents()).toEqual(['secret', 'plain'])
})
