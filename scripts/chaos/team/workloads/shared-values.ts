// Agents race to put, delete and get a few keys, with and without conditions, and watch them.
import { env } from '../../../../dist/core/env.js'
import { kvFeature } from '../../../../dist/features/kv/feature.js'
import type { KvChange, KvEntry, Rookery, RookeryError } from '../../../../dist/index.js'
import type { Activity, Caller } from '../../agent.js'
import type { Counts } from '../../report.js'
import {
  acknowledgedIsKept,
  appliedOnce,
  type Call,
  type Change,
  linearizable,
  refusedIsNotApplied,
} from '../linearizability.js'
import { type Ending, OUTAGES, type Workload } from '../workload.js'

const KEYS = ['x', 'y', 'z']
/** From one that ends many writes on their way, to one that outlasts a request's deadline. */
const TIMEOUTS_MS = [200, 2000, 10_000, 45_000]
const WATCH_MS = 4000
const ANSWERS = ['no_quorum', 'version_mismatch', 'not_found'] as const

export function sharedValues(): Workload {
  return new SharedValues()
}

class SharedValues implements Workload {
  readonly oneIn = 3
  readonly features = [kvFeature]
  readonly activities: Workload['activities'] = [
    this.#calling(400, ['put', 'put', 'put', 'delete']),
    this.#calling(400, ['get']),
    { pauseMs: 800, refusals: OUTAGES, act: (node, { index }) => this.#watch(node, index, Infinity) },
  ]
  readonly #calls: Call[] = []
  /** For each node, what its watcher was given, going on from its last version after every fault. */
  readonly #watched: Change[][] = []
  #clock = 0

  counts(): Counts {
    const count = (isWrite: boolean, outcome: Call['outcome']): number =>
      this.#calls.filter((call) => (call.kind !== 'get') === isWrite && call.outcome === outcome).length
    return {
      writes: count(true, 'ok'),
      mismatches: count(true, 'version_mismatch'),
      'unknown outcomes': count(true, 'unknown'),
      'without a quorum': count(true, 'no_quorum'),
      reads: count(false, 'ok'),
    }
  }

  async judge({ nodes, rules }: Ending): ReturnType<Workload['judge']> {
    const changes = (rules.values.changesAfter(0, 0) ?? []).map(({ key, text, version }) => ({
      key,
      value: text === null ? undefined : JSON.parse(text),
      version,
    }))
    await Promise.all(nodes.map((node, index) => this.#watch(node, index, changes.length)))
    return {
      acknowledgedIsKept: acknowledgedIsKept(this.#calls, changes),
      appliedOnce: appliedOnce(changes),
      refusedIsNotApplied: refusedIsNotApplied(this.#calls, changes),
      linearizable: linearizable(this.#calls, changes),
      watchedInOrder: this.#watched.flatMap((watched, index) => [...watchedInOrder(index, watched, changes)]),
    }
  }

  /** Now and then, several calls overlap. */
  #calling(pauseMs: number, kinds: Call['kind'][]): Activity<Caller> {
    return {
      pauseMs,
      refusals: [...OUTAGES, ...ANSWERS],
      act: async (node, agent): Promise<void> => {
        const length = agent.random.oneIn(4) ? 3 : 1
        const calls = Array.from({ length }, () => this.#call(node, agent.random.pick(kinds), agent))
        await Promise.allSettled(calls)
        await Promise.all(calls)
      },
    }
  }

  async #call({ kv }: Rookery, kind: Call['kind'], { index, random, newName }: Caller): Promise<void> {
    const [key, timeoutMs] = [random.pick(KEYS), random.pick(TIMEOUTS_MS)]
    const last = this.#calls.findLast((each) => each.key === key && each.outcome === 'ok')
    const ifVersion = kind !== 'get' && random.oneIn(3) ? (last?.value && last.version) || 0 : undefined
    const value = kind === 'put' ? newName() : undefined
    const call: Call = {
      node: index,
      kind,
      key,
      value,
      ifVersion,
      start: ++this.#clock,
      end: Infinity,
      outcome: 'unknown',
    }
    this.#calls.push(call)
    const ask: Record<Call['kind'], () => Promise<KvEntry | null>> = {
      put: () => kv.put(key, value, { ifVersion, timeoutMs }),
      delete: () => kv.delete(key, { ifVersion, timeoutMs }),
      get: () => kv.get(key, { timeoutMs }),
    }
    try {
      const entry = await ask[kind]()
      Object.assign(call, { outcome: 'ok', version: entry?.version ?? 0, end: ++this.#clock })
      if (kind === 'get') call.value = entry?.value as string | undefined
    } catch (error) {
      const outcome = ANSWERS.find((code) => code === (error as RookeryError).code)
      if (outcome) Object.assign(call, { outcome, end: ++this.#clock })
      throw error
    }
  }

  /** Watches for a while, or until it has been given this version. */
  async #watch({ kv }: Rookery, index: number, until: number): Promise<void> {
    const watched = this.#watched[index] ?? []
    this.#watched[index] = watched
    const after = watched.at(-1)?.version ?? 0
    if (after >= until) return
    const late = new AbortController()
    env.setTimeout(() => late.abort(), WATCH_MS)
    for await (const change of kv.watch('', { after, signal: late.signal })) {
      watched.push(changeOf(change))
      if (change.version >= until) return
    }
  }
}

function changeOf({ key, value, version, deleted }: KvChange): Change {
  return { key, value: deleted ? undefined : (value as string), version }
}

/** A watcher that was away may be spared a change, but only for a later one of the same key. */
function* watchedInOrder(node: number, watched: Change[], changes: Change[]): Generator<string> {
  for (const [index, { key, value, version }] of watched.entries()) {
    const made = changes[version - 1]
    if (version <= (watched[index - 1]?.version ?? 0))
      yield `Node ${node} watched version ${version} out of order.`
    if (made?.key !== key || made.value !== value)
      yield `Node ${node} watched a version ${version} that is not the record's.`
  }
  for (const key of KEYS) {
    const [seen, made] = [watched, changes].map(
      (list) => list.findLast((change) => change.key === key)?.version,
    )
    if (seen !== made) yield `Node ${node} never watched version ${made} of ${key}.`
  }
}
