export const RUNS = 3

/** One line of the report. The ratio is `value` over `baseline`. */
export interface Figure {
  measure: string
  unit: string
  value: number
  against: string
  baseline: number
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] as number
}

export function median(values: number[]): number {
  return percentile(values, 0.5)
}

/** Runs the two in turn, so that a busy spell on the machine falls on both. */
export async function alternate<Result>(
  ours: () => Promise<Result>,
  theirs: () => Promise<Result>,
): Promise<[Result[], Result[]]> {
  const results: [Result[], Result[]] = [[], []]
  for (let run = 0; run < RUNS; run++) {
    results[0].push(await ours())
    results[1].push(await theirs())
  }
  return results
}

export function lineOf({ measure, unit, value, against, baseline }: Figure): string {
  const shown = (amount: number): string =>
    `${amount.toLocaleString('en', { maximumSignificantDigits: 3 })} ${unit}`
  return `| ${measure} | ${shown(value)} | ${against}: ${shown(baseline)} | ${(value / baseline).toFixed(2)} |`
}
