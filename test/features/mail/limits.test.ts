// The limits of mail and mailboxes, in the simulator. Those that are costly to reach are lowered.

import { expect, it } from 'vitest'
import { DeliveryScheduler } from '../../../dist/features/mail/delivery-scheduler.js'
import { attest, ownerFromPhrase } from '../../../dist/protocol/index.js'
import { batchesOf } from '../../../src/features/mail/batch.js'
import { signCard } from '../../../src/protocol/alf/card.js'
import { signRecord } from '../../../src/protocol/alf/record.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { keyOf, range } from '../../support/fixtures.js'
import { codeOf, inTurn, lower } from '../../support/limits.js'
import { deliver, didOf, letter, PHRASE } from '../../support/messages.js'
import { eventually, simulation, sleep } from '../../support/simulated.js'
import { startAgent, startCaller } from '../../support/simulated-mail.js'

const [BOB, HUB] = ['bob', 'hub'].map(didOf)

function recordOf(name, mailboxes = [], version = 1) {
  const card = signCard({ handle: name, description: '', attestations: [], policies: [] }, keyOf(name), 0)
  return JSON.stringify(signRecord({ version, card, addresses: [], mailboxes }, keyOf(name)))
}

it('holds so much mail for one agent and for all, and leaves the next with its sender', async () => {
  const hub = await startAgent('hub')
  const [ann, ben, cat] = await inTurn(['ann', 'ben', 'cat'], async (name) => {
    const { talk } = await startCaller(name)
    return async (to, bytes = 4000) => {
      const records = [recordOf(to, [{ did: HUB, addresses: [] }])]
      const request = { op: 'hold', to: didOf(to), digests: ['a'], records }
      const { header } = await talk(hub, [request], [{}, [letter(name, to).padEnd(bytes)]])
      return header.results[0]?.reason ?? 'held'
    }
  })
  lower({ carriedBytesPerAgent: 8000 })
  expect(await ann('bob', 4001)).toBe('busy')
  expect(await inTurn([ann, ben, cat], (leave) => leave('bob'))).toEqual(['held', 'held', 'busy'])
  lower({ carriedBytes: 11_000 })
  expect([await ann('carol', 3001), await ann('carol', 3000)]).toEqual(['busy', 'held'])
  lower({ carriedBytes: 100_000, carriedMessages: 4 })
  expect(await inTurn(['dave', 'erin'], ann)).toEqual(['held', 'busy'])
})

it('is the mailbox of so many agents, and the next picks another', async () => {
  lower({ mailboxClients: 1 })
  const hub = await startAgent('hub', undefined, { mail: { mailboxes: [] } })
  const lodge = async (name) => {
    const records = [recordOf(name, [{ did: HUB, addresses: [] }])]
    return (await (await startCaller(name)).talk(hub, [{ op: 'lodge', records }])).header.refusal?.reason
  }
  expect(await inTurn(['ann', 'ben', 'ann'], lodge)).toEqual([undefined, 'busy', undefined])
  const { talk } = await startCaller('cat')
  const hold = async (to) => {
    const records = [recordOf(to, [{ did: HUB, addresses: [] }])]
    const { header } = await talk(hub, [{ op: 'hold', to: didOf(to), digests: [], records }])
    return header.refusal?.reason ?? header.wanted
  }
  expect(await inTurn(['ben', 'dave', 'ann'], hold)).toEqual(['busy', 'busy', []])

  const other = await startAgent('other', undefined, { mail: { mailboxes: [] } })
  const bob = await startAgent('bob', { addresses: [...hub.addresses, ...other.addresses] })
  await eventually(async () => (await bob.mail.resolve()).mailboxes).toEqual([didOf('other')])
})

it('gives the same agents their places after a restart', async () => {
  lower({ mailboxClients: 1 })
  const hub = await startAgent('hub', undefined, { mail: { mailboxes: [] } })
  const lodge = async (node, name, version) => {
    const records = [recordOf(name, [{ did: HUB, addresses: [] }], version)]
    return (await (await startCaller(name)).talk(node, [{ op: 'lodge', records }])).header.refusal?.reason
  }
  const before = [await lodge(hub, 'ann', 1), await lodge(hub, 'ben', 1), await lodge(hub, 'ann', 2)]
  expect(before).toEqual([undefined, 'busy', undefined])
  await hub.close()
  const back = await startAgent('hub', undefined, { home: hub.home })
  expect([await lodge(back, 'ben', 1), await lodge(back, 'ann', 2)]).toEqual(['busy', undefined])
})

it("keeps so many records, and drops the longest unseen stranger's", async () => {
  lower({ agentRecords: 4 })
  const [hub, caller] = [await startAgent('hub'), await startCaller('alice')]
  const offer = (...records) => caller.talk(hub, [{ op: 'records', records }])
  const isKept = async (name) =>
    (await caller.talk(hub, [{ op: 'records', to: didOf(name) }])).header.records.length === 1
  const [client, ann] = [recordOf('client', [{ did: HUB, addresses: [] }]), recordOf('ann')]
  await offer(client, ann, recordOf('ben'), ann)
  expect(await inTurn(['client', 'ann', 'ben'], isKept)).toEqual([true, true, true])
  await offer(recordOf('cat'))
  expect(await inTurn(['client', 'ann', 'ben', 'cat'], isKept)).toEqual([true, true, false, true])
})

it('sends a record that is asked for only if the caller does not have that version', async () => {
  const [hub, caller] = [await startAgent('hub'), await startCaller('alice')]
  const ann = recordOf('ann', [], 5)
  await caller.talk(hub, [{ op: 'records', records: [ann] }])
  const ask = async (version) =>
    (await caller.talk(hub, [{ op: 'records', to: didOf('ann'), version }])).header.records
  expect(await inTurn([undefined, 4, 5, 6], ask)).toEqual([[ann], [ann], [], []])
})

it('ends a stream that brings more than may be arriving, and then has that room again', async () => {
  const [bob, alice] = [await startAgent('bob'), await startCaller('alice')]
  lower({ inboundMailBytes: 10_000 })
  const header = '{"op":"deliver"}\n'
  const hand = (n) => alice.hand(bob, letter('alice', 'bob').padEnd(n - header.length)).catch(() => 'ended')
  expect(await inTurn([10_000, 10_001, 10_000], hand)).toEqual([[null], 'ended', [null]])
})

it('has the sender try again when a step takes too long', async () => {
  let calls = 0
  const incoming = () => (calls++ === 0 ? new Promise(() => {}) : undefined)
  const bob = await startAgent('bob', undefined, { mail: { steps: [{ name: 'slow', incoming }] } })
  expect(await deliver(await startAgent('alice', bob), BOB, 'hello')).toMatchObject({ state: 'delivered' })
  expect(calls).toBe(2)
})

it('fills a batch, and puts the rest in the next', () => {
  const countsOf = (bytes) => [...batchesOf([{ bytes: 1 }, { bytes: bytes - 1 }])].map(({ length }) => length)
  expect([LIMITS.mailBatchBytes, LIMITS.mailBatchBytes + 1].map(countsOf)).toEqual([[2], [1, 1]])
})

it('delivers to so many agents at once, and to the next when one is done', async () => {
  simulation()
  const rounds = []
  const scheduler = new DeliveryScheduler(
    () => new Promise((resolve) => rounds.push(resolve)),
    expect.unreachable,
  )
  for (const index of range(LIMITS.deliveriesAtOnce + 1)) scheduler.wake(`agent ${index}`)
  await sleep(1)
  expect(rounds).toHaveLength(LIMITS.deliveriesAtOnce)
  rounds[0](false)
  await eventually(() => rounds).toHaveLength(LIMITS.deliveriesAtOnce + 1)
})

it("refuses what is past the limits of the outbox, and of a card's attestations", async () => {
  const alice = await startAgent('alice')
  const send = (n) => codeOf(alice.mail.send(BOB, 'x'.repeat(n)))
  // Sealed, each is a third longer, and has a header.
  lower({ outboxBytes: 30_000, outboxMessages: 3 })
  expect(await inTurn([10_000, 10_000, 10_000], send)).toEqual(['taken', 'taken', 'busy'])
  expect(await inTurn([1, 1], send)).toEqual(['taken', 'busy'])

  const owner = ownerFromPhrase(PHRASE)
  const grants = await inTurn(['a', 'b'], (scope) => attest(owner, { subject: alice.identity.did, scope }))
  await alice.mail.attestations.add(grants[0])
  const addWithin = (cardAttestationBytes) => {
    lower({ cardAttestationBytes })
    return codeOf(alice.mail.attestations.add(grants[1]))
  }
  const { length } = JSON.stringify(grants)
  expect(await inTurn([length - 1, length], addWithin)).toEqual(['limit_exceeded', 'taken'])
})
