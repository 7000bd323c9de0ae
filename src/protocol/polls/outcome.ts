import type { Opening, Rule } from './payloads.js'
import type { Outcome } from './reports.js'

type Threshold = Extract<Rule, { method: 'threshold' }>

export function votesNeeded({ numerator, denominator }: Threshold, base: number): number {
  return Math.ceil((numerator * base) / denominator)
}

/** The reasons are the reference's, to the letter. */
export function outcomeOf(
  opening: Opening,
  counts: number[],
  voters: number,
): { quorumMet: boolean; outcome: Outcome } {
  const { winner, reason } = decide(opening, counts, voters)
  const minVoters = opening.quorum?.minVoters ?? 0
  if (voters >= minVoters) return { quorumMet: true, outcome: { valid: winner !== null, winner, reason } }
  const shortfall = `quorum not met: ${voters} of ${minVoters} voters (${reason})`
  return { quorumMet: false, outcome: { valid: false, winner, reason: shortfall } }
}

/** The quorum that an outcome has missed. SwarmRelay's tally has it only in the reason. */
export function missedQuorum({ reason }: Outcome): number {
  return Number(/^quorum not met: \d+ of (\d+)/.exec(reason)?.[1])
}

function decide({ rule, electorate }: Opening, counts: number[], voters: number): Omit<Outcome, 'valid'> {
  if (voters === 0) return { winner: null, reason: 'no counted ballots' }
  const most = Math.max(...counts)
  const leaders = [...counts.keys()].filter((option) => counts[option] === most)
  const verdict = (isEnough: boolean, won: string, lost: string): Omit<Outcome, 'valid'> =>
    isEnough && leaders.length === 1
      ? { winner: counts.indexOf(most), reason: won }
      : { winner: null, reason: lost }

  if (rule.method === 'threshold') {
    const { numerator, denominator, of = 'ballots' } = rule
    const base = of === 'electorate' && electorate.type === 'list' ? electorate.agentIds.length : voters
    const need = votesNeeded(rule, base)
    return verdict(
      most >= need,
      `threshold ${numerator}/${denominator} of ${of} (${need} of ${base}) reached with ${most}`,
      `no option reaches ${need} of ${base} ${of}`,
    )
  }
  if (rule.method === 'plurality') {
    return verdict(
      true,
      `plurality: ${most} of ${voters} ballots`,
      `tie between options ${leaders.join(', ')}`,
    )
  }
  return verdict(
    2 * most > voters,
    `absolute majority: ${most} of ${voters} ballots`,
    `no option holds more than half of ${voters} ballots`,
  )
}
