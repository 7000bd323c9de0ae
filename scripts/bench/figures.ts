export const RUNS = 3

/** One line of the report. Its target is for the ratio of `value` to `baseline`, or with no baseline, for `value`. */
export interface Figure {
  measure: string
  unit: string
  value: number
  against?: string
  baseline?: number
  target?: { atLeast: number } | { atMost: number }
}

export const HEADING = '| Measure | Rookery | Baseline | Ratio | Target |\n|---|---|---|---|---|'

/** Milliseconds on a clock that all processes share. */
export function now(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000
}

export async function timed(work: () => unknown): Promise<number> {
  const startedAt = now()
  await work()
  return now() - startedAt
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] as number
}

export function median(values: number[]): number {
  return percentile(values, 0.5)
}

export function spelt(count: number): string {
  return count.toLocaleString('en')
}

export async function repeated<Result>(measure: () => Promise<Result>, runs = RUNS): Promise<Result[]> {
  const results: Result[] = []
  while (results.length < runs) results.push(await measure())
  return results
}

/** Runs the two in turn, so that a busy spell on the machine falls on both. */
export async function alternate<Ours, Theirs>(
  ours: () => Promise<Ours>,
  theirs: () => Promise<Theirs>,
  runs = RUNS,
): Promise<[Ours[], Theirs[]]> {
  const pairs = await repeated(async () => [await ours(), await theirs()] as const, runs)
  return [pairs.map(([result]) => result), pairs.map(([, result]) => result)]
}

export function lineOf({ measure, unit, value, against, baseline, target }: Figure): string {
  const shown = (amount: number): string =>
    `${amount.toLocaleString('en', { maximumSignificantDigits: 3 })} ${unit}`.trim()
  const judged = value / (baseline ?? 1)
  const comparison = baseline === undefined ? ['', ''] : [`${against}: ${shown(baseline)}`, judged.toFixed(2)]
  const verdict =
    target &&
    ('atLeast' in target
      ? `≥ ${target.atLeast}${judged >= target.atLeast ? '' : ', **missed**'}`
      : `≤ ${target.atMost}${judged <= target.atMost ? '' : ', **missed**'}`)
  return `| ${[measure, shown(value), ...comparison, verdict ?? ''].join(' | ')} |`
}
