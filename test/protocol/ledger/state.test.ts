import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { withoutIdentity } from '../../../src/protocol/ledger/bare-entry.js'
import { Ledger } from '../../../src/protocol/ledger/ledger.js'
import { sealOf } from '../../../src/protocol/ledger/receipt.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { bundleOf, verifyBundle } from '../../../src/protocol/polls/bundle.js'
import { tallyPoll } from '../../../src/protocol/polls/poll.js'
import { taskOf } from '../../../src/protocol/tasks/task.js'
import { keyOf, range } from '../../support/fixtures.js'
import { alice, bob, carol, dave, erin, idOf, pollScene, T0, taskScene } from '../../support/ledger.js'

const tallyOf = (state) => tallyPoll(state).tally
const at = (position, entry) => ({ entry: entry?.identity ?? null, position, at: T0 })

it("makes nothing of a receipt that is not the ledger's", () => {
  const scene = pollScene()
  scene.say({ receipts: [at(2, scene.vote(bob, 0))] }, bob)
  expect(tallyOf(scene.state)).toMatchObject({
    counts: [0, 0],
    pending: [{ sender: idOf(bob) }],
    faults: [],
  })
})

it('splits receipts into envelopes that peers accept', () => {
  const scene = pollScene()
  for (const index of range(LIMITS.receiptsPerEnvelope + 1)) scene.vote(keyOf(`voter ${index}`), 0)
  scene.settle()
  expect([...scene.state.receipts.values()].map(({ envelope }) => envelope.payload.receipts.length)).toEqual([
    1000, 1,
  ])
})

it('issues nothing while part of its own record is missing', () => {
  const scene = pollScene()
  for (const key of [bob, carol]) {
    scene.vote(key, 0)
    scene.settle()
  }
  const [ballot, , ...rest] = scene.entries
  expect(new Ledger(scene.replay([ballot, ...rest])).next(T0)).toBeUndefined()
})

describe('a ledger is exposed', () => {
  const sealing = (scene, record) => ({ receipts: record, seal: sealOf(scene.state.terms.id, record) })
  const lies = {
    position_reused: (_, b, c) => [{ receipts: [at(2, b)] }, { receipts: [at(2, c)] }],
    answered_twice: (_, b) => [
      { receipts: [at(2, b)] },
      { receipts: [{ entry: b.identity, refused: 'poll_closed' }] },
    ],
    sealed_twice: (scene, b, c) => [
      sealing(scene, [at(2, b), at(3, c)]),
      { receipts: [], seal: { length: 3, hash: b.identity } },
    ],
    receipt_after_seal: (scene, b, c) => [
      sealing(scene, [at(2, b), at(3, c)]),
      { receipts: [at(4, scene.vote(bob, 1))] },
    ],
    false_seal: (scene, b) => [sealing(scene, [at(2, b)])],
    wrongly_accepted: (scene) => [{ receipts: [at(2, scene.vote(erin, 0))] }],
    wrongly_refused: (_, b) => [{ receipts: [{ entry: b.identity, refused: 'not_in_electorate' }] }],
  }

  it.each(Object.keys(lies))('for %s, with its own words', (kind) => {
    const scene = pollScene({ voters: [bob, carol].map(idOf) })
    const words = lies[kind](scene, scene.vote(bob, 0), scene.vote(carol, 1)).map((answers) =>
      scene.say(answers),
    )
    const evidence = expect.arrayContaining(words.map(withoutIdentity))
    expect(tallyOf(scene.state)).toMatchObject({ final: false, faults: [{ kind, evidence }] })
    expect(verifyBundle(bundleOf(scene.state)).reason).toBe('ledger_fault')
  })

  it('for granting two claims, and the task then has no holder', () => {
    const scene = taskScene()
    for (const key of [bob, carol]) scene.say({ receipts: [at(2, scene.act(key, 'claim', 1))] })
    expect(taskOf(scene.state)).toMatchObject({ status: 'conflict', generation: 0 })
  })
})

describe('whatever order entries arrive in, and whichever are missing', () => {
  const key = fc.constantFrom(alice, bob, carol, dave, erin)
  const ledgerStep = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({ pauseMs: fc.constantFrom(0, 0, 0, 20_000, 70_000), restart: fc.boolean() }),
    },
    fc.record({
      lie: fc.record({ position: fc.integer({ min: 2, max: 6 }), about: fc.nat(), seal: fc.boolean() }),
    }),
  )
  const stepsOf = (request) =>
    fc.array(fc.oneof(request, request, ledgerStep), { minLength: 4, maxLength: 24, size: 'max' })

  /** Returns the end state, so that a test can show that its runs reached the interesting ones. */
  function check(scene, steps, random, ask, view) {
    let now = T0
    for (const step of steps) {
      if (step.key) ask(step)
      else if (step.lie) {
        const requests = [...scene.state.requests.values()]
        const receipts = [at(step.lie.position, requests[step.lie.about % requests.length])]
        scene.say({ receipts, seal: step.lie.seal ? sealOf(scene.state.terms.id, receipts) : undefined })
      } else {
        now += step.pauseMs
        if (step.restart) scene.ledger = new Ledger(scene.state)
        scene.settle(now)
      }
    }
    const end = view(scene.state)
    if (!steps.some((step) => step.lie)) expect(end.faults).toEqual([])

    for (const held of [scene.entries, scene.entries.filter(() => random.next().value % 5 > 0)]) {
      const arrivals = [...held, ...held.slice(0, 3)]
        .map((entry) => [random.next().value, entry])
        .sort(([a], [b]) => a - b)
      const state = scene.replay([])
      for (const [, entry] of arrivals) {
        state.add(entry)
        view(state)
      }
      expect(view(state)).toStrictEqual(held === scene.entries ? end : view(scene.replay(held)))
    }
    return end
  }
  const random = fc.infiniteStream(fc.noBias(fc.nat(1000)))

  it('every node has the same tally', () => {
    const voters = [bob, carol, dave].map(idOf)
    const draft = fc.constantFrom(
      { voters },
      { voters, revote: 'latest', creatorClose: true, closesInMs: 60_000 },
      { closesInMs: 60_000, rule: '2/3' },
      { voters, hub: 'mesh:none' },
    )
    const steps = stepsOf(fc.record({ key, choice: fc.constantFrom(0, 0, 1, 1, 2, 'close') }))
    const seen = new Set()
    const property = fc.property(draft, steps, random, (draft, steps, random) => {
      const scene = pollScene(draft)
      if (draft.hub) scene.settle = () => {}
      const ask = ({ key, choice }) => (choice === 'close' ? scene.close(key) : scene.vote(key, choice))
      const { final, closedBy, status, faults } = check(scene, steps, random, ask, tallyOf)
      seen.add(final ? closedBy : status).add(faults[0]?.kind)
    })
    fc.assert(property, { seed: 3, numRuns: 300 })
    expect([...seen]).toEqual(
      expect.arrayContaining(['allVoted', 'deadline', 'creator', 'threshold', 'conflict', 'position_reused']),
    )
  })

  it('every node has the same task', () => {
    const action = fc.constantFrom('claim', 'claim', 'submit', 'submit', 'release', 'reopen')
    const steps = stepsOf(
      fc.record({ key: fc.constantFrom(alice, bob), action, generation: fc.constantFrom(1, 1, 2) }),
    )
    const seen = new Set()
    const property = fc.property(fc.boolean(), steps, random, (repeatable, steps, random) => {
      const scene = taskScene({ repeatable })
      seen.add(
        check(
          scene,
          steps,
          random,
          ({ key, action, generation }) => scene.act(key, action, generation),
          taskOf,
        ).status,
      )
    })
    fc.assert(property, { seed: 9, numRuns: 150 })
    expect([...seen].sort()).toEqual(['claimed', 'completed', 'conflict', 'expired', 'open'])
  })
})
