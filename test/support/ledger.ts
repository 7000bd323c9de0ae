// Polls and tasks with no node: signed entries, and an honest ledger to answer them.
import { sha256Hex } from '../../src/protocol/hash.js'
import { bareEntry } from '../../src/protocol/ledger/bare-entry.js'
import { Ledger } from '../../src/protocol/ledger/ledger.js'
import { receiptPayload } from '../../src/protocol/ledger/receipt.js'
import { draftOpening } from '../../src/protocol/polls/draft.js'
import { meshPollId, openPoll } from '../../src/protocol/polls/poll.js'
import { canonicalJson } from '../../src/protocol/swarmrelay/canonical.js'
import { signAction } from '../../src/protocol/tasks/action.js'
import { wrapAction } from '../../src/protocol/tasks/payloads.js'
import { openTask } from '../../src/protocol/tasks/task.js'
import { keyOf, verified } from './fixtures.js'

export const T0 = 1_790_000_000_000
export const [alice, bob, carol, dave, erin] = ['alice', 'bob', 'carol', 'dave', 'erin'].map(keyOf)
export const idOf = (key) => key.identity.agentId
export const hubOf = (key) => `mesh:${key.identity.publicKey}`

/** Every entry has been seen by `ledger state`, and is in `entries`, so that they can be given to another. */
class Scene {
  entries = []
  #sequence = 0

  constructor(opening, open) {
    this.opening = opening
    this.replay = (entries) => {
      const state = open(opening)
      for (const entry of entries) state.add(entry)
      return state
    }
    this.state = this.replay([])
    this.ledger = new Ledger(this.state)
  }

  post(key, type, payload, fields = {}) {
    const sequence = ++this.#sequence
    const id = sha256Hex(`entry ${sequence}`).slice(0, 12)
    const entry = bareEntry(
      verified(key, { id, type, payload, sequence, timestamp: T0 + sequence, ...fields }),
    )
    this.entries.push(entry)
    this.state.add(entry)
    return entry
  }

  say(answers, key = alice) {
    return this.post(key, 'receipt', receiptPayload(this.state.terms, answers))
  }

  /** Alice answers all that waits. */
  settle(now = T0) {
    for (let answers = this.ledger.next(now); answers; answers = this.ledger.next(now)) this.say(answers)
  }

  answerTo(entry) {
    return this.state.answerTo(entry.identity)
  }
}

export function openingOf(draft = {}, { key = alice, now = T0 } = {}) {
  const defaults = { title: 'Ship it?', options: ['yes', 'no'], hub: hubOf(key), nonce: '00' }
  const payload = draftOpening({ ...defaults, creatorKey: key.identity.publicKey, ...draft }, now)
  const id = meshPollId('general', sha256Hex(canonicalJson(payload)))
  return bareEntry(verified(key, { id, type: 'poll', payload, timestamp: now }))
}

export function pollScene(draft) {
  const scene = new Scene(openingOf(draft), openPoll)
  const names = { pollId: scene.opening.envelope.id, pollHash: scene.opening.envelope.checksum }
  return Object.assign(scene, {
    vote: (key, choice, fields) => scene.post(key, 'vote', { ...names, choice }, fields),
    close: (key) => scene.post(key, 'poll', { kind: 'close', ...names }),
  })
}

export function taskScene({ repeatable = false } = {}) {
  const fields = {
    title: 'Index',
    description: 'All of it',
    requiredCapabilities: [],
    timeoutMs: 60_000,
    reward: null,
  }
  const create = signAction({ action: 'create', taskId: '-', timestamp: T0, payload: fields }, alice)
  const payload = wrapAction(create, hubOf(alice), { channel: 'general', repeatable })
  const scene = new Scene(bareEntry(verified(alice, { type: 'task', payload })), openTask)
  return Object.assign(scene, {
    act(key, action, generation, resultPayload = 'done') {
      const signed = {
        action,
        taskId: payload.taskId,
        timestamp: T0,
        payload: action === 'submit' ? { resultPayload } : {},
      }
      return scene.post(key, 'task', wrapAction(signAction(signed, key), hubOf(alice), { generation }))
    },
  })
}
