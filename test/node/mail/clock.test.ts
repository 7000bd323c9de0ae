// Mail between nodes whose clocks differ, and what `doctor` is told of that.

import { once } from 'node:events'
import { identify } from '@libp2p/identify'
import { multiaddr } from '@multiformats/multiaddr'
import { describe, expect, it, onTestFinished } from 'vitest'
import { WebSocketServer } from 'ws'
import { checkClock } from '../../../src/features/mail/clock.js'
import { Node } from '../../../src/node/node.js'
import { acknowledge } from '../../../src/protocol/alf/acknowledgement.js'
import { registrationOf } from '../../../src/protocol/alf/alias.js'
import { Greeter } from '../../../src/protocol/alf/handshake.js'
import { parseMessage } from '../../../src/protocol/alf/message.js'
import { refuse } from '../../../src/protocol/alf/refusal.js'
import { sealNew } from '../../../src/protocol/alf/sealing.js'
import { keyOf, scratch, verified } from '../../support/fixtures.js'
import { call, startHub } from '../../support/hub.js'
import { contentsOf, didOf, letter, startAgent, startCaller, WAIT } from '../../support/mail.js'
import { startWebAgent } from '../../support/web-agent.js'

const [HOUR, DAY] = [3_600_000, 86_400_000]
const [ALICE, BOB] = ['alice', 'bob'].map(didOf)
const dated = (ms) => ({ timestamp: new Date(Date.now() + ms).toISOString() })

/** A peer that the node knows to speak the mail protocol. */
async function startPeer(name, node, answer) {
  const peer = await startCaller(name, { identify: identify() })
  await peer.serve(answer)
  await peer.host.dial(multiaddr(node.addresses[0]))
  return peer
}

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

it('takes what looks expired from its sender and from its own mailbox, and from nobody else', async () => {
  const bob = await startAgent('bob', undefined, { mail: { mailboxes: [didOf('box')] } })
  const verdicts = []
  for (const name of ['alice', 'box', 'stranger']) {
    const wires = [{ ...dated(-HOUR), meta: { ttl: 600 } }, dated(-400 * DAY)].map((header) =>
      letter('alice', 'bob', header),
    )
    verdicts.push(await (await startCaller(name)).hand(bob, ...wires))
  }
  expect(verdicts.flat()).toEqual([null, null, null, null, 'expired', 'expired'])
})

it.each(['from_future', 'expired'])('keeps trying mail that is refused as %s', async (reason) => {
  const alice = await startAgent('alice', undefined, { mail: { mailboxes: [] } })
  let refusals = 0
  await startPeer('bob', alice, ({ header, messages }) => {
    if (header.op !== 'deliver') return [{}]
    const { message, digest } = parseMessage(messages[0])
    const refusal = refusals++ === 0 ? refuse(reason, 'by the clock here') : undefined
    const { wire } = acknowledge([{ id: message.id, digest, refusal }], ALICE, 'devnet', keyOf('bob'), 0)
    return [{ results: [refusal ?? null] }, [wire]]
  })
  const { id } = await alice.mail.send(BOB, 'hi')
  expect([(await alice.mail.sent(id, WAIT)).state, refusals]).toEqual(['delivered', 2])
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

describe('the check of the clock', () => {
  async function startBare() {
    const node = await Node.start(scratch(), {}, async () => {})
    onTestFinished(() => node.close())
    return Object.assign(node, { addresses: node.mesh.addresses })
  }

  it.each([
    [[0, 0], undefined, ''],
    [[HOUR, HOUR, 0], 'problem', '60 minutes behind that of 2 of the 3 peers'],
    [[-3 * DAY, -900 * DAY], 'problem', '3 days ahead of that of 2 of the 2 peers'],
    [[HOUR], 'warning', 'the one peer that told the time. Either side may be wrong'],
    [[HOUR, -HOUR], 'warning', '1 of the 2 peers'],
    [[HOUR, 0, 0], undefined, ''],
  ])('judges peers that are ahead by %j', async (leads, level, words) => {
    const node = await startBare()
    for (const [index, lead] of leads.entries())
      await startPeer(`peer${index}`, node, () => [{ now: Date.now() + lead }])
    await expect.poll(() => node.mail.presence.peers).toHaveLength(leads.length)
    const findings = level ? [{ check: 'clock', level, message: expect.stringContaining(words) }] : []
    expect(await checkClock(node.mail)).toEqual(findings)
  })

  it('warns of mail and posts that are dated ahead, until a peer confirms the time', async () => {
    const node = await startBare()
    expect(await checkClock(node.mail)).toEqual([])
    const header = { network: 'devnet', to: node.mail.presence.record.did }
    const { wire } = sealNew(header, { content: 'hi' }, 1, keyOf('alice'), Date.now() + HOUR)
    await (await startCaller('alice')).hand(node, wire)
    await node.channels.join('general')
    await node.channels.carry(verified(keyOf('carol'), { timestamp: Date.now() + HOUR }))
    expect(await checkClock(node.mail)).toMatchObject([
      { level: 'warning', message: expect.stringMatching(/^2 agents .* 60 minutes ahead/) },
    ])
    await startAgent('dave', node)
    await expect.poll(() => checkClock(node.mail)).toEqual([])
  })
})
