// Mail between nodes whose clocks differ, and what `doctor` is told of that, in the simulator.

import { describe, expect, it } from 'vitest'
import { acknowledge } from '../../../src/protocol/alf/acknowledgement.js'
import { parseMessage } from '../../../src/protocol/alf/message.js'
import { refuse } from '../../../src/protocol/alf/refusal.js'
import { sealNew } from '../../../src/protocol/alf/sealing.js'
import { keyOf, signed } from '../../support/fixtures.js'
import { didOf, letter, WAIT } from '../../support/messages.js'
import { eventually, now, sleep } from '../../support/simulated.js'
import { startAgent, startCaller } from '../../support/simulated-mail.js'

const [ALICE, BOB] = ['alice', 'bob'].map(didOf)

const [HOUR, DAY] = [3_600_000, 86_400_000]
const dated = (ms) => ({ timestamp: new Date(now() + ms).toISOString() })

/** A peer that the node knows to speak the mail protocol. */
async function startPeer(name, node, answer) {
  const peer = await startCaller(name)
  await peer.serve(answer)
  await peer.dial(node)
  await sleep(100)
  return peer
}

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

describe('the check of the clock', () => {
  const checkClock = async (node) => (await node.doctor()).filter(({ check }) => check === 'clock')

  it.each([
    [[0, 0], undefined, ''],
    [[HOUR, HOUR, 0], 'problem', '60 minutes behind that of 2 of the 3 peers'],
    [[-3 * DAY, -900 * DAY], 'problem', '3 days ahead of that of 2 of the 2 peers'],
    [[HOUR], 'warning', 'the one peer that told the time. Either side may be wrong'],
    [[HOUR, -HOUR], 'warning', '1 of the 2 peers'],
    [[HOUR, 0, 0], undefined, ''],
  ])('judges peers that are ahead by %j', async (leads, level, words) => {
    const node = await startAgent('bob')
    for (const [index, lead] of leads.entries())
      await startPeer(`peer${index}`, node, () => [{ now: now() + lead }])
    expect((await node.status()).peers).toBe(leads.length)
    const findings = level ? [{ check: 'clock', level, message: expect.stringContaining(words) }] : []
    expect(await checkClock(node)).toEqual(findings)
  })

  it('warns of mail and posts that are dated ahead, until a peer confirms the time', async () => {
    const node = await startAgent('bob')
    expect(await checkClock(node)).toEqual([])
    const header = { network: 'devnet', to: BOB }
    const { wire } = sealNew(header, { content: 'hi' }, 1, keyOf('alice'), now() + HOUR)
    await (await startCaller('alice')).hand(node, wire)
    await node.channels.join('general')
    await node.channels.import([signed(keyOf('carol'), { timestamp: now() + HOUR })])
    expect(await checkClock(node)).toMatchObject([
      { level: 'warning', message: expect.stringMatching(/^2 agents .* 60 minutes ahead/) },
    ])
    await startAgent('dave', node)
    await eventually(() => checkClock(node)).toEqual([])
  })
})
