// Faults and outcomes in words.
import type { Feed } from './history.js'
import type { Fault } from './plan.js'
import type { Outcome } from './run.js'

const SHOWN_PER_CHECK = 5

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`

export function describeFault({ kind, nodes, forMs, clockErrorMs }: Fault): string {
  const error = kind === 'clock' ? ` by ${seconds(clockErrorMs)}` : ''
  return `${new Date().toISOString()} ${kind}${error}: node ${nodes.join(', ')}, for ${seconds(forMs)}`
}

export function describeOutcome({ history, violations, lostBytes, settlingMs }: Outcome): string {
  const count = (...feeds: Feed[]): number => history.sent.filter(({ feed }) => feeds.includes(feed)).length
  const figures = [
    `${count('general')} posts`,
    `${count('mail')} mails`,
    `${count('shared-key', 'trusted-relay')} group messages`,
    `${count('business')} ballots`,
    `${history.grants.length} claims`,
    `${lostBytes} unflushed bytes cut`,
    `judged ${seconds(settlingMs)} after healing`,
  ]
  const lines = [`${violations.length === 0 ? 'passed' : 'FAILED'}: ${figures.join(', ')}`]
  for (const name of new Set(violations.map(({ check }) => check))) {
    const found = violations.filter(({ check }) => check === name)
    lines.push(
      `  ${name}: ${found.length}`,
      ...found.slice(0, SHOWN_PER_CHECK).map(({ message }) => `    ${message}`),
    )
  }
  return lines.join('\n')
}
