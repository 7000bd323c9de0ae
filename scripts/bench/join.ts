// What it costs to join a team, after a long history and after a short one that leaves as many values.
import { alternate, type Figure, median, spelt } from './figures.js'
import { type Actor, withActors } from './stage.js'

const KEYS = 1000
const [LONG, SHORT] = [1_000_000, 10_000]

interface Cost {
  ms: number
  kB: number
}

function joinThrough(founder: Actor): Promise<Cost> {
  return withActors(['rookery'], async (joiner) => {
    const { ms, keys } = await joiner.do('joinTeam', await founder.do('invite'))
    if (keys !== KEYS) throw new Error(`the joiner has ${keys} of ${KEYS} keys`)
    return { ms, kB: (await joiner.do('bytes')) / 1000 }
  })
}

export function join(): Promise<Figure[]> {
  return withActors(['rookery', 'rookery'], async (old, young) => {
    await old.do('foundTeam', LONG, KEYS)
    await young.do('foundTeam', SHORT, KEYS)
    const [long, short] = await alternate(
      () => joinThrough(old),
      () => joinThrough(young),
    )
    const figureOf = (measure: string, unit: keyof Cost): Figure => ({
      measure,
      unit,
      value: median(long.map((cost) => cost[unit])),
      against: `after ${spelt(SHORT)}`,
      baseline: median(short.map((cost) => cost[unit])),
      target: { atMost: 2 },
    })
    return [
      figureOf(`Joining a team after ${spelt(LONG)} writes to ${spelt(KEYS)} keys`, 'ms'),
      figureOf('Its traffic', 'kB'),
    ]
  })
}
