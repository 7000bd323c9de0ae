import { readFileSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { bareEntry, withoutIdentity } from '../../../src/protocol/ledger/bare-entry.js'
import { bundleOf, verifyBundle } from '../../../src/protocol/polls/bundle.js'
import { choiceOf } from '../../../src/protocol/polls/draft.js'
import { openPoll, tallyPoll } from '../../../src/protocol/polls/poll.js'
import { proveBallot, verifyProof } from '../../../src/protocol/polls/proof.js'
import { altered, verified } from '../../support/fixtures.js'
import { alice, bob, carol, dave, erin, idOf, openingOf, pollScene, T0 } from '../../support/ledger.js'

const voters = [bob, carol, dave].map(idOf)
const tallyOf = (scene, cutoff) => tallyPoll(scene.state, cutoff).tally

describe('an opening', () => {
  const payloadOf = (draft) => openingOf(draft).envelope.payload

  it('has defaults that make the short form work, and tidy text', () => {
    expect(payloadOf({ title: ' Ship\r\n ｉt? ', options: ['a\t b', ' c'] })).toMatchObject({
      title: 'Ship it?',
      options: ['a b', 'c'],
      rule: { method: 'plurality' },
      closes: { at: T0 + 86_400_000 },
    })
    expect(payloadOf({ voters }).closes).toEqual({ allVoted: true })
    expect(payloadOf({ rule: '2/3' }).rule.of).toBe('ballots')
    expect(payloadOf({ rule: '2/3', voters }).rule.of).toBe('electorate')
    expect(payloadOf({ hub: 'mesh:none', voters }).rule).toMatchObject({ numerator: 2, denominator: 3 })
  })

  it.each([
    [{ options: ['a', ' a'] }, 'distinct'],
    [{ rule: 'ranked' }, 'such as 2/3'],
    [{ voters, quorum: 4 }, 'quorum'],
    [{ hub: 'mesh:none' }, 'list of voters'],
    [{ hub: 'mesh:none', voters: [...voters, idOf(erin)], rule: '1/2' }, 'above half'],
    [{ hub: 'mesh:none', voters, revote: 'latest' }, 'latest'],
    [{ hub: 'mesh:none', voters, closesInMs: 5 }, 'at a time'],
  ])('is refused for %j', (draft, cause) => {
    expect(() => openingOf(draft)).toThrow(cause)
  })

  it('cannot be copied, with or without its payload', () => {
    const { id, payload } = openingOf().envelope
    const copy = (payload) => openPoll(bareEntry(verified(bob, { id, type: 'poll', payload })))
    expect(copy(payload)).toMatch('creatorKey')
    expect(copy({ ...payload, creatorKey: bob.identity.publicKey })).toMatch('the id must follow')
  })

  it('finds an option in another letter case, unless that is ambiguous', () => {
    const opening = { options: ['Yes', 'no', 'NO'] }
    expect([' yes', 'no', 'NO'].map((text) => choiceOf(opening, text))).toEqual([0, 1, 2])
    expect(() => choiceOf(opening, 'No')).toThrow('The options are "Yes", "no", "NO".')
  })
})

describe('a poll with a ledger', () => {
  it('holds ballots as pending, then counts or refuses each, and seals when all have voted', () => {
    const scene = pollScene({ voters })
    const casts = [
      [bob, 0],
      [bob, 1],
      [erin, 0],
      [carol, 2],
      [carol, 1],
      [dave, 0],
      [dave, 1],
    ]
    const ballots = casts.map(([key, choice]) => scene.vote(key, choice))
    expect(tallyOf(scene)).toMatchObject({ counts: [0, 0], final: false, pending: { length: 7 } })
    scene.settle()
    expect(ballots.map((ballot) => scene.answerTo(ballot))).toEqual([
      'accepted',
      'already_voted',
      'not_in_electorate',
      'invalid_choice',
      'accepted',
      'accepted',
      'poll_closed',
    ])
    expect(tallyOf(scene)).toMatchObject({
      counts: [2, 1],
      closedBy: 'allVoted',
      final: true,
      pending: [],
      faults: [],
    })
    expect(tallyOf(scene, { atSeq: 3 })).toMatchObject({ counts: [1, 1], status: 'open', final: false })
  })

  it("takes a ballot at the deadline and none after, by the ledger's clock alone", () => {
    const scene = pollScene({ closesInMs: 1000 })
    scene.vote(bob, 0)
    scene.settle(T0 + 1000)
    expect(tallyOf(scene, { now: T0 + 5000 })).toMatchObject({
      status: 'closed',
      final: false,
      advisory: true,
    })
    const late = scene.vote(carol, 1)
    scene.settle(T0 + 1001)
    expect(scene.answerTo(late)).toBe('poll_closed')
    expect(tallyOf(scene, { now: 0 })).toMatchObject({ counts: [1, 0], closedBy: 'deadline', final: true })
  })

  it('lets a newer ballot replace an older one, but not an older one that was overtaken', () => {
    const scene = pollScene({ revote: 'latest', creatorClose: true })
    scene.vote(bob, 0)
    scene.vote(bob, 1)
    const answers = [scene.vote(bob, 0, { sequence: 0, timestamp: T0 }), scene.close(bob), scene.close(alice)]
    scene.settle()
    expect(answers.map((entry) => scene.answerTo(entry))).toEqual([
      'stale_ballot',
      'invalid_close',
      'accepted',
    ])
    expect(tallyOf(scene)).toMatchObject({ counts: [0, 1], closedBy: 'creator', final: true })
  })

  it('proves a counted ballot, and no changed one', () => {
    const scene = pollScene({ voters })
    for (const key of [bob, carol, dave]) scene.vote(key, 0)
    scene.settle()
    const proof = proveBallot(tallyPoll(scene.state), idOf(carol))
    expect(verifyProof(proof)).toBe(true)
    const changes = [
      { ballotId: 'other' },
      { tallyId: null },
      { leafCount: 4, proof: { ...proof.proof, leafCount: 4 } },
    ]
    for (const change of changes) expect(verifyProof({ ...proof, ...change })).toBe(false)
  })
})

describe('a poll with no ledger', () => {
  const five = [alice, bob, carol, dave, erin]
  const scene = () => pollScene({ hub: 'mesh:none', voters: five.map(idOf), rule: '4/5' })

  it('decides at its threshold, and later ballots leave the decision id alone', () => {
    const poll = scene()
    for (const key of [alice, alice, bob, carol]) poll.vote(key, 0)
    poll.vote(dave, { toString: 1, valueOf: 1 })
    expect(tallyOf(poll)).toMatchObject({ counts: [3, 0], final: false, tallyId: null })
    poll.vote(dave, 0)
    const { tallyId } = tallyOf(poll)
    poll.vote(erin, 1)
    expect(tallyOf(poll)).toMatchObject({ counts: [4, 1], final: true, tallyId, outcome: { winner: 0 } })
    expect(verifyBundle(bundleOf(poll.state))).toMatchObject({ valid: true, tallyId: expect.any(String) })
  })

  it('names those who sign for two options, and is in conflict once 2 × need − n do', () => {
    const poll = scene()
    const [first] = five.slice(0, 4).map((key) => poll.vote(key, 0))
    const [second] = [alice, bob].map((key) => poll.vote(key, 1))
    expect(tallyOf(poll)).toMatchObject({ final: true, equivocations: { length: 2 } })
    expect(tallyOf(poll).equivocations[0]).toEqual({
      voter: idOf(alice),
      ballots: [first, second].map(withoutIdentity),
    })
    poll.vote(carol, 1)
    expect(tallyOf(poll)).toMatchObject({
      status: 'conflict',
      final: false,
      tallyId: null,
      outcome: { winner: null },
    })
  })
})

describe('a bundle', () => {
  function sealed() {
    const scene = pollScene({ voters })
    for (const key of [bob, erin, carol, dave]) scene.vote(key, key === bob ? 1 : 0)
    scene.settle()
    return { scene, bundle: JSON.parse(JSON.stringify(bundleOf(scene.state))) }
  }

  it('verifies alone, as does one that an earlier release wrote', () => {
    expect(verifyBundle(sealed().bundle)).toMatchObject({ valid: true, final: true, counts: [2, 1] })
    const kept = JSON.parse(readFileSync(new URL('bundle-v1.jsonl', import.meta.url), 'utf8'))
    expect(verifyBundle(kept)).toMatchObject({ valid: true, final: true, counts: [2, 1] })
  })

  it('fails with any ballot removed, changed or moved', () => {
    const { bundle } = sealed()
    const reasonWith = (ballots) => verifyBundle({ ...bundle, ballots }).reason
    for (const [index, ballot] of bundle.ballots.entries()) {
      const others = bundle.ballots.toSpliced(index, 1)
      const changed = (fields) => bundle.ballots.with(index, altered(ballot, fields))
      expect(reasonWith(others)).toBe('incomplete_record')
      expect(reasonWith(changed({ payload: { ...ballot.envelope.payload, choice: 2 } }))).toBe(
        'checksum_mismatch',
      )
      expect(reasonWith(changed({ sequence: 99 }))).toBe('bad_signature')
      expect(reasonWith(changed({ replyToId: 'unsigned' }))).toBe('tally_mismatch')
      expect(reasonWith(others.toSpliced((index + 1) % 4, 0, ballot))).toBe('tally_mismatch')
    }
  })

  it('fails with a false tally, or a true tally of fewer ballots', () => {
    const { scene, bundle } = sealed()
    expect(verifyBundle({ ...bundle, tally: { ...bundle.tally, counts: [1, 2] } }).reason).toBe(
      'tally_mismatch',
    )
    expect(verifyBundle(bundleOf(scene.replay(scene.entries.slice(1)))).reason).toBe('incomplete_record')
    expect(verifyBundle({ ...bundle, receipts: [] }).reason).toBe('tally_mismatch')
    expect(verifyBundle(null).reason).toBe('malformed')
  })
})

it("proves no ballot by another voter's with the same id", () => {
  const scene = pollScene()
  const { id } = scene.vote(bob, 0).envelope
  scene.say({ receipts: [{ entry: scene.vote(carol, 1, { id }).identity, position: 2, at: T0 }] })
  const prove = (name) => proveBallot(tallyPoll(scene.state), name)
  expect(() => prove(id)).toThrow('Name the voter')
  expect(prove(bob.identity.did).state).toBe('pending')
  expect([carol, bob].map((key) => verifyProof({ ...prove(idOf(carol)), voter: idOf(key) }))).toEqual([
    true,
    false,
  ])
})

it.each(['record_full', 'already_voted'])('exposes a revote that is falsely refused as %s', (refused) => {
  const scene = pollScene({ voters: [bob, carol].map(idOf), revote: 'latest' })
  scene.vote(bob, 0)
  scene.say({ receipts: [{ entry: scene.vote(bob, 1).identity, refused }] })
  scene.vote(carol, 0)
  scene.settle()
  expect(tallyOf(scene)).toMatchObject({ final: false, faults: [{ kind: 'wrongly_refused' }] })
})
