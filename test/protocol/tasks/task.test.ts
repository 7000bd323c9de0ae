import { expect, it } from 'vitest'
import { SigningKey } from '../../../src/protocol/ed25519.js'
import { bareEntry } from '../../../src/protocol/ledger/bare-entry.js'
import { actionText, checkAction, signAction, taskIdOf } from '../../../src/protocol/tasks/action.js'
import { parseFields } from '../../../src/protocol/tasks/payloads.js'
import { openTask, taskOf } from '../../../src/protocol/tasks/task.js'
import { verified } from '../../support/fixtures.js'
import { alice, bob, carol, hubOf, idOf, T0, taskScene } from '../../support/ledger.js'
import { describeVectors } from '../../support/vectors.js'

describeVectors('swarmrelay/tasks.json', ({ agents, valid, checks, createLimits }) => {
  it.each(valid)(
    'signs $name',
    ({ signer, action, taskId, timestamp, payload, signString, signature, createdTaskId }) => {
      const key = new SigningKey(Buffer.from(agents.find(({ name }) => name === signer).seed, 'hex'))
      const signed = signAction({ action, taskId, timestamp, payload }, key)
      expect([actionText(signed), signed.signature]).toEqual([signString, signature])
      expect(action === 'create' ? taskIdOf(signed) : undefined).toBe(createdTaskId)
    },
  )

  it.each(checks)('judges $name', ({ proof, publicKey, now, error }) => {
    expect(checkAction(proof, publicKey, now)).toBe(error)
  })

  it.each(createLimits)('admits or refuses $name', ({ payload, ok }) => {
    expect(typeof parseFields(payload) !== 'string').toBe(ok)
  })
})

/** Each step is `[seconds, key, action, generation]`. */
function play(scene, steps) {
  return steps.map(([seconds, ...act]) => {
    const entry = scene.act(...act)
    scene.settle(T0 + seconds * 1000)
    return scene.answerTo(entry)
  })
}

it('grants one claim, and seals the first result', () => {
  const scene = taskScene()
  const steps = [
    [0, bob, 'claim', 1],
    [0, carol, 'claim', 1],
    [1, carol, 'submit', 1],
    [59.999, bob, 'submit', 1, 'first'],
    [61, bob, 'submit', 1, 'second'],
  ]
  expect(play(scene, steps)).toEqual([
    'accepted',
    'already_claimed',
    'not_claimant',
    'accepted',
    'task_completed',
  ])
  expect(taskOf(scene.state)).toMatchObject({
    status: 'completed',
    claimedBy: idOf(bob),
    resultPayload: 'first',
    final: true,
  })
})

it("refuses a late result from an old claim, even the same agent's", () => {
  const scene = taskScene({ repeatable: true })
  const steps = [
    [0, bob, 'claim', 1],
    [60, bob, 'submit', 1],
    [61, carol, 'claim', 1],
    [62, bob, 'claim', 2],
    [63, bob, 'submit', 1, 'old'],
    [64, bob, 'submit', 2, 'new'],
  ]
  expect(play(scene, steps)).toEqual([
    'accepted',
    'lease_expired',
    'stale_generation',
    'accepted',
    'lease_expired',
    'accepted',
  ])
  expect(taskOf(scene.state)).toMatchObject({ generation: 2, resultPayload: 'new' })
})

it('waits for its creator after a claim expires, and for nobody after a release', () => {
  const scene = taskScene()
  const steps = [
    [0, bob, 'claim', 1],
    [1, alice, 'reopen', 1],
    [60, carol, 'claim', 2],
    [61, carol, 'reopen', 1],
    [62, alice, 'reopen', 1],
    [63, carol, 'claim', 2],
    [64, carol, 'release', 2],
    [65, carol, 'submit', 2],
    [66, alice, 'reopen', 2],
  ]
  expect(play(scene, steps).join(' ')).toBe(
    'accepted already_claimed awaiting_reopen not_creator accepted accepted accepted not_claimant already_open',
  )
  expect(taskOf(scene.state)).not.toHaveProperty('claimedBy')
})

it("lets nobody replay another's signed action", () => {
  const scene = taskScene()
  const { payload } = scene.opening.envelope
  const stolen = verified(bob, { type: 'task', payload: { ...payload, ledger: { hub: hubOf(bob) } } })
  expect(openTask(bareEntry(stolen))).toMatch('not a create that its sender signed')
  const copy = scene.post(carol, 'task', taskScene().act(bob, 'claim', 1).envelope.payload)
  scene.settle()
  expect(scene.answerTo(copy)).toBe('invalid_payload')
})

it('keeps a result that overtook its claim until the claim arrives', () => {
  const scene = taskScene()
  expect(
    play(scene, [
      [0, bob, 'submit', 1],
      [0, carol, 'submit', 1],
      [1, bob, 'claim', 1],
    ]),
  ).toEqual(['pending', 'pending', 'accepted'])
  expect(taskOf(scene.state)).toMatchObject({ status: 'completed', claimedBy: idOf(bob), pending: [] })
})
