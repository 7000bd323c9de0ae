// Faults and outcomes in words.
import type { Violation } from './checks/judge.js'
import type { Feed, History } from './history.js'
import type { Fault } from './plan.js'

const SHOWN_PER_CHECK = 5

/** How much of each kind of work was done, by the words that name it. */
export type Counts = Record<string, number>

export interface Verdict {
  counts: Counts
  violations: Violation[]
  settlingMs: number
}

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`

export function describeFault({ kind, nodes, forMs, clockErrorMs }: Fault, time: number): string {
  const error = kind === 'clock' ? ` by ${seconds(clockErrorMs)}` : ''
  return `${new Date(time).toISOString()} ${kind}${error}: node ${nodes.join(', ')}, for ${seconds(forMs)}`
}

export function countWork({ sent, polls, tasks, grants, results, rekeys }: History): Counts {
  const count = (...feeds: Feed[]): number => sent.filter(({ feed }) => feeds.includes(feed)).length
  return {
    posts: count('general'),
    mails: count('mail'),
    'group messages': count('shared-key', 'trusted-relay'),
    'key changes': rekeys,
    polls: polls.length,
    ballots: count('business'),
    tasks: tasks.length,
    claims: grants.length,
    results: results.length,
  }
}

export function describeCounts(counts: Counts): string {
  return Object.entries(counts)
    .map(([name, count]) => `${count} ${name}`)
    .join(', ')
}

export function describeOutcome(counts: Counts, violations: Violation[], settlingMs: number): string {
  const verdict = violations.length === 0 ? 'passed' : 'FAILED'
  const lines = [`${verdict}: ${describeCounts(counts)}, judged ${seconds(settlingMs)} after healing`]
  for (const name of new Set(violations.map(({ check }) => check))) {
    const found = violations.filter(({ check }) => check === name)
    lines.push(
      `  ${name}: ${found.length}`,
      ...found.slice(0, SHOWN_PER_CHECK).map(({ message }) => `    ${message}`),
    )
  }
  return lines.join('\n')
}
