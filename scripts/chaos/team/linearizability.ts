// Checks that calls on shared values are linearizable. Searching for an order takes exponential time, so it is given one:
// the changes in the order of their versions. It trusts nothing of that order, and demands that it explains every answer.

/** A key's value, or undefined where it was deleted. Every put has a value of its own. */
export interface Change {
  key: string
  value: string | undefined
  version: number
}

export interface Call {
  node: number
  kind: 'put' | 'delete' | 'get'
  key: string
  /** What a put wrote, or what a get was given. */
  value?: string
  ifVersion?: number
  /** By a counter that all agents share. A call whose outcome is unknown never ends. */
  start: number
  end: number
  outcome: 'ok' | 'unknown' | 'no_quorum' | 'version_mismatch' | 'not_found'
  /** That of its change, or of the value that it was given. 0 is none. */
  version?: number
}

const describe = ({ node, kind, key, value, outcome, version }: Call): string =>
  `node ${node}'s ${kind} of ${key} (${[value, outcome, version].filter((each) => each !== undefined).join(', ')})`

const isWrite = ({ kind }: Call): boolean => kind !== 'get'

/** What a key holds once this many changes have been made. */
function entryAfter(changes: Change[], count: number, key: string): { value?: string; version: number } {
  const change = changes.findLast((each) => each.version <= count && each.key === key)
  return change?.value === undefined ? { version: 0 } : change
}

function couldMake(call: Call, change: Change | undefined, changes: Change[]): boolean {
  if (change?.key !== call.key || change.value !== call.value) return false
  const { version } = entryAfter(changes, change.version - 1, call.key)
  return (call.ifVersion ?? version) === version && (call.kind === 'put' || version > 0)
}

/** Whether a call that changed nothing would get its answer after this many changes. */
function couldSee(call: Call, count: number, changes: Change[]): boolean {
  const { value, version } = entryAfter(changes, count, call.key)
  if (call.outcome === 'version_mismatch') return version !== call.ifVersion
  if (call.outcome === 'not_found') return version === 0 && !call.ifVersion
  return version === call.version && value === call.value
}

export function* acknowledgedIsKept(calls: Call[], changes: Change[]): Generator<string> {
  for (const call of calls.filter((each) => isWrite(each) && each.outcome === 'ok')) {
    const change = changes[(call.version as number) - 1]
    if (change?.key !== call.key || change.value !== call.value)
      yield `${describe(call)} is not in the record.`
  }
}

export function* appliedOnce(changes: Change[]): Generator<string> {
  const values = changes.flatMap(({ value }) => value ?? [])
  for (const [index, value] of values.entries())
    if (values.indexOf(value) < index) yield `${value} was put twice.`
}

export function* refusedIsNotApplied(calls: Call[], changes: Change[]): Generator<string> {
  for (const call of calls.filter(
    ({ kind, outcome }) => kind === 'put' && outcome !== 'ok' && outcome !== 'unknown',
  ))
    if (changes.some(({ value }) => value === call.value)) yield `${describe(call)} was applied.`
}

/** Gives each call the earliest place that explains its answer, and is not before that of any call which had ended. */
export function* linearizable(calls: Call[], changes: Change[]): Generator<string> {
  const placed: { end: number; place: number }[] = []
  const unknown: { call: Call; floor: number }[] = []
  const unexplained = new Set(changes)
  for (const call of calls.toSorted((a, b) => a.start - b.start)) {
    if (call.outcome === 'no_quorum' || (call.outcome === 'unknown' && !isWrite(call))) continue
    const floor = placed.reduce(
      (most, { end, place }) => (end < call.start ? Math.max(most, place) : most),
      0,
    )
    let place = floor
    if (call.outcome === 'unknown') unknown.push({ call, floor })
    else if (isWrite(call) && call.outcome === 'ok') {
      place = call.version as number
      const change = changes[place - 1] as Change
      if (place <= floor || !couldMake(call, change, changes) || !unexplained.delete(change))
        yield `${describe(call)} cannot have made that change.`
    } else {
      while (place <= changes.length && !couldSee(call, place, changes)) place++
      if (place > changes.length) {
        yield `${describe(call)} fits no state from version ${floor} on.`
        continue
      }
    }
    placed.push({ end: call.end, place })
  }

  // A call with a condition can explain fewer changes, so it is used first.
  unknown.sort((a, b) => Number(a.call.ifVersion === undefined) - Number(b.call.ifVersion === undefined))
  for (const change of unexplained) {
    const index = unknown.findIndex(
      ({ call, floor }) => floor < change.version && couldMake(call, change, changes),
    )
    if (index === -1) yield `No call explains version ${change.version} of ${change.key}.`
    else unknown.splice(index, 1)
  }
}
