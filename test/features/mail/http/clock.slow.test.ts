// Mail over HTTP and WebSocket between agents whose clocks differ.
import { once } from 'node:events'
import { expect, it, onTestFinished } from 'vitest'
import { WebSocketServer } from 'ws'
import { acknowledge } from '../../../../src/protocol/alf/acknowledgement.js'
import { registrationOf } from '../../../../src/protocol/alf/alias.js'
import { Greeter } from '../../../../src/protocol/alf/handshake.js'
import { parseMessage } from '../../../../src/protocol/alf/message.js'
import { refuse } from '../../../../src/protocol/alf/refusal.js'
import { keyOf } from '../../../support/fixtures.js'
import { call, startHub } from '../../../support/hub.js'
import { contentsOf, didOf, letter, startAgent, startCaller, WAIT } from '../../../support/mail.js'
import { startWebAgent } from '../../../support/web-agent.js'

const [ALICE, BOB] = ['alice', 'bob'].map(didOf)

const [HOUR, DAY] = [3_600_000, 86_400_000]
const dated = (ms) => ({ timestamp: new Date(Date.now() + ms).toISOString() })

it('takes mail that is dated ahead, on the mesh and over HTTP', async () => {
  const bob = await startHub('bob')
  expect(await (await startCaller('carol')).hand(bob, letter('alice', 'bob', dated(HOUR)))).toEqual([null])
  expect((await call((await bob.status()).inboxUrl, letter('web', 'bob', dated(400 * DAY)))).status).toBe(202)
  expect(await contentsOf(bob)).toEqual(['hello', 'hello'])
})

it('answers at the newest URL of a sender whose earlier mail was dated ahead', async () => {
  const bob = await startHub('bob')
  const [old, moved] = [await startWebAgent('web'), await startWebAgent('web')]
  const { inboxUrl } = await bob.status()
  await old.send(inboxUrl, 'bob', dated(DAY))
  await moved.send(inboxUrl, 'bob')
  await bob.mail.reply('#2', 'pong', WAIT)
  expect([old.inbox.length, moved.inbox.length]).toEqual([0, 1])
})

it('does not count a mail as delivered that a socket has bounced for its date', async () => {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  onTestFinished(() => server.close())
  await once(server, 'listening')
  let copies = 0
  server.on('connection', (socket) =>
    socket.on('message', (data) => {
      const frame = JSON.parse(data)
      if (frame.type)
        return socket.send(JSON.stringify(new Greeter(keyOf('bob')).answer(frame, false, Date.now()).reply))
      const answer = {
        id: frame.id,
        digest: parseMessage(String(data)).digest,
        refusal: refuse('expired', 'late'),
      }
      if (copies++ === 0) socket.send(acknowledge([answer], ALICE, 'devnet', keyOf('bob'), 0).wire)
    }),
  )
  const alice = await startAgent('alice')
  const { id } = await alice.mail.send(BOB, { content: 'hi', url: `ws://127.0.0.1:${server.address().port}` })
  expect([(await alice.mail.sent(id, WAIT)).state, copies]).toEqual(['delivered', 2])
})

it('passes on, as a relay, mail that is eight days old by its clock', async () => {
  const relay = await startHub('relay', undefined, { mail: { alfRelay: true } })
  const ann = await startWebAgent('ann')
  const { body } = await ann.send(`${relay.origin}/api/register`, 'relay', {
    ...dated(HOUR),
    payload: { content: registrationOf(keyOf('ann').identity.publicKey) },
  })
  expect((await call(body.address, letter('ben', 'ann', dated(-8 * DAY)))).status).toBe(202)
  await expect.poll(() => ann.inbox.map(({ from }) => from)).toEqual([didOf('relay'), didOf('ben')])
})
