// What must hold of a team's locks, in the record and in true time.
import type { Step } from './replay.js'
import type { Ending } from './workload.js'

/** One owner's hold, as its holder saw it. The times are by the run's steady clock. */
export interface Tenure {
  node: number
  names: string[]
  token: number
  askedAt: number
  from: number
  /** When it let go, or its signal aborted. */
  to: number
}

interface Held {
  member: string
  owner: string | undefined
  token: number
  renewedIn: number
}

const covers = (above: string, below: string): boolean => above === '.' || `${below}/`.startsWith(`${above}/`)
const overlap = (a: string, b: string): boolean => covers(a, b) || covers(b, a)

export function checkLocks(
  steps: Step[],
  tenures: Tenure[],
  faults: Ending['faults'],
): Record<string, string[]> {
  const found = { locksExclude: [] as string[], tokensRise: [] as string[], holdersExclude: [] as string[] }
  const held = new Map<string, Held>()
  /** The tokens that a removal ended. Their holders may be cut off, and cannot know. */
  const revoked = new Set<number>()
  let lastToken = 0
  for (const { operation, member, header, result } of steps) {
    if (operation.op === 'acquire') {
      const { names, owner } = operation
      const floor = lastToken
      for (const [index, name] of names.entries()) {
        const token = (result as number[])[index] as number
        for (const [other, holder] of held)
          if (overlap(name, other) && (holder.member !== member || holder.owner !== owner))
            found.locksExclude.push(
              `Block ${header.position} grants ${name} while another owner holds ${other}.`,
            )
        if (token <= floor && held.get(name)?.token !== token)
          found.tokensRise.push(`Block ${header.position} gives the token ${token} after ${floor}.`)
        lastToken = Math.max(lastToken, token)
        held.set(name, { member, owner, token, renewedIn: header.position })
      }
    } else if (operation.op === 'renewLocks' || operation.op === 'releaseLocks') {
      for (const name of operation.names) {
        const holder = held.get(name)
        if (holder?.member !== member || holder.owner !== operation.owner)
          found.locksExclude.push(
            `In block ${header.position}, one who does not hold ${name} renews or releases it.`,
          )
        else if (operation.op === 'renewLocks') holder.renewedIn = header.position
        else held.delete(name)
      }
    } else if (operation.op === 'expire' && operation.kind === 'lock') {
      if (operation.term === header.term && held.get(operation.name)?.renewedIn === operation.renewedIn)
        held.delete(operation.name)
    } else if (operation.op === 'gone') {
      for (const [name, holder] of held)
        if (holder.member === member && held.delete(name)) revoked.add(holder.token)
    }
  }

  const wasPaused = ({ node, askedAt, to }: Tenure): boolean =>
    faults.some(
      ({ kind, nodes, startedAt, forMs }) =>
        kind === 'pause' && nodes.includes(node) && startedAt <= to && askedAt <= startedAt + forMs,
    )
  for (const older of tenures) {
    for (const newer of tenures.filter((each) => each !== older && each.token >= older.token)) {
      if (newer.token === older.token || newer.from < older.askedAt)
        found.tokensRise.push(`The token ${older.token} was given after ${newer.token}.`)
      const sharedMs = Math.min(older.to, newer.to) - Math.max(older.from, newer.from)
      const isRival = older.names.some((name) => newer.names.some((other) => overlap(name, other)))
      if (isRival && sharedMs > 0 && !revoked.has(older.token) && !wasPaused(older))
        found.holdersExclude.push(
          `For ${sharedMs} ms, node ${older.node} believed that it held ${older.names} with token ${older.token}, and node ${newer.node} ${newer.names} with ${newer.token}.`,
        )
    }
  }
  return found
}
