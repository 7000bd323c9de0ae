import { expect, it, onTestFinished, vi } from 'vitest'
import { sha256Hex } from '../../../src/protocol/hash.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { draftOpening } from '../../../src/protocol/polls/draft.js'
import { meshPollId } from '../../../src/protocol/polls/poll.js'
import { blockAfter, hashOf } from '../../../src/protocol/record/block.js'
import { signHeader } from '../../../src/protocol/record/certificate.js'
import { proofOf } from '../../../src/protocol/record/replica.js'
import { requestsIn, signRequest } from '../../../src/protocol/record/request.js'
import { canonicalJson } from '../../../src/protocol/swarmrelay/canonical.js'
import { signEntry } from '../../../src/protocol/swarmrelay/entry.js'
import { TeamRules } from '../../../src/protocol/team/rules.js'
import { FIRST, FOUNDING, keyFor } from '../../support/record.js'

const TEAM = hashOf(FIRST)
const FOUNDER = keyFor('a')
const [SEAT] = FIRST.seats

function entry(fields, key = FOUNDER) {
  const { envelope, senderPublicKey } = signEntry(
    { channel: 'plans', sequence: 0, timestamp: 1, ...fields },
    key,
  )
  return { envelope, senderPublicKey }
}

function opening(changes = {}, key = FOUNDER) {
  const terms = { title: 'Ship?', options: ['yes', 'no'], closesInMs: 100, nonce: 'n', hub: `team:${TEAM}` }
  const drafted = draftOpening({ ...terms, creatorKey: key.identity.publicKey }, FIRST.time)
  const payload = { ...drafted, openedAfter: 0, ...changes }
  return entry({ id: meshPollId('plans', sha256Hex(canonicalJson(payload))), type: 'poll', payload }, key)
}

const POLL = opening()
const { id, checksum } = POLL.envelope

const ballot = (payload = {}, fields = {}, key = FOUNDER) =>
  entry(
    {
      id: 'ballot',
      type: 'vote',
      payload: { pollId: id, pollHash: checksum, choice: 0, ...payload },
      ...fields,
    },
    key,
  )

const certified = (header, key = FOUNDER) => ({
  headers: [header],
  certificate: { [SEAT]: signHeader(key, header, SEAT) },
})

/** The record of a team of one. `run` applies an operation in a block of its own, and gives the refusal, if any. */
function newRecord() {
  const rules = new TeamRules()
  rules.apply(FIRST, requestsIn(FOUNDING.blocks[0]))
  let head = FIRST
  function append(content, ms = 0, requests = []) {
    head = JSON.parse(JSON.stringify(blockAfter(head, 1, head.time + ms, content).header))
    rules.apply(head, requests)
    return head
  }
  function run(operation, ms = 0) {
    const { publicKey } = FOUNDER.identity
    const content = {
      team: TEAM,
      epoch: 0,
      sequence: rules.nextSequenceOf(publicKey),
      deadline: head.time + ms,
    }
    append({}, ms, [signRequest(FOUNDER, { ...content, operations: [operation] })])
    return rules.accountOf(publicKey).results[0]?.refused
  }
  return { rules, append, run }
}

it.each([
  ['is no entry', null],
  ['another key signed', opening({}, keyFor('b'))],
  ['names another team', opening({ ledger: { hub: `team:${'0'.repeat(64)}` } })],
  ['names an agent as its ledger', opening({ ledger: { hub: `mesh:${FOUNDER.identity.publicKey}` } })],
  ['has one option', opening({ options: ['yes'] })],
  ['has an id of its own', entry({ id: 'mine', type: 'poll', payload: POLL.envelope.payload })],
  ['names a block that is yet to come', opening({ openedAfter: 9 })],
])('refuses an opening that %s', (_, refused) => {
  expect(newRecord().run({ op: 'openPoll', entry: refused })).toBe('invalid_payload')
})

it.each([
  ['another key signed', ballot({}, {}, keyFor('b'))],
  ['names another poll', ballot({ pollId: 'other' })],
  ['is for another channel', ballot({}, { channel: 'other' })],
  ['is too large', ballot({ padding: 'x'.repeat(LIMITS.teamBallotBytes) })],
  ['is an opening', POLL],
])('refuses a ballot that %s', (_, refused) => {
  const { run } = newRecord()
  run({ op: 'openPoll', entry: POLL })
  expect(run({ op: 'addToPoll', id, entry: refused })).toBe('invalid_payload')
})

it.each([
  [100, undefined],
  [101, 'poll_closed'],
])("judges a ballot by its block's time, %i ms after the opening", (ms, refusal) => {
  const { run } = newRecord()
  run({ op: 'openPoll', entry: POLL })
  expect(run({ op: 'addToPoll', id, entry: ballot() }, ms)).toBe(refusal)
})

it('asks nothing of Unicode', () => {
  const wide = opening({ title: 'Ｓhip?' })
  const spies = ['normalize', 'toLowerCase'].map((name) => vi.spyOn(String.prototype, name))
  onTestFinished(() => vi.restoreAllMocks())
  expect(newRecord().run({ op: 'openPoll', entry: wide })).toBeUndefined()
  const asked = spies.flatMap((spy) => spy.mock.contexts.map(String))
  expect(asked.filter((text) => /hip\?|plans/.test(text))).toEqual([])
})

it('seals with nothing but the proof of the stating block, and never opens that poll again', () => {
  const { rules, append, run } = newRecord()
  run({ op: 'openPoll', entry: POLL })
  expect(run({ op: 'openPoll', entry: POLL })).toBe('invalid_payload')
  const closing = append({}, 101)
  const stating = append({ statement: rules.dueStatement })
  expect(run({ op: 'sealPoll', proof: certified(stating) })).toBe('invalid_input')

  const otherCommittee = blockAfter(FIRST, 1, 0, {
    seats: [SEAT, `${'1'.repeat(64)}.${'0'.repeat(16)}`],
  }).header
  for (const proofs of [[certified(closing)], [proofOf(FOUNDING), certified(otherCommittee)]])
    expect(run({ op: 'keepCommittees', proofs })).toBe('invalid_input')
  expect(run({ op: 'keepCommittees', proofs: [proofOf(FOUNDING)] })).toBeUndefined()
  for (const proof of [certified(closing), certified(stating, keyFor('b'))])
    expect(run({ op: 'sealPoll', proof })).toBe('invalid_input')
  expect(run({ op: 'sealPoll', proof: certified(stating) })).toBeUndefined()
  expect([rules.usage.totalBytes, rules.dueStatement]).toEqual([0, undefined])

  append({}, LIMITS.sealedPollMs)
  expect([rules.polls.table.get(id), rules.dueAt]).toEqual([undefined, Infinity])
  expect(run({ op: 'openPoll', entry: POLL })).toBe('invalid_payload')
})
