// What it costs to join a team, after a long history and after a short one that leaves as many values.
import { alternate, type Figure, median, spelt } from './figures.js'
import { type Actor, withActors } from './stage.js'

const KEYS = 1000
const [LONG, SHORT] = [1_000_000, 10_000]

interface Cost {
  ms: number
  kB: number
}

/** An order has limited time, so the writes are given in steps. */
async function foundWithHistory(founder: Actor, writes: number): Promise<void> {
  await founder.do('foundTeam')
  for (let done = 0; done < writes; done += SHORT) await founder.do('putValues', SHORT, KEYS)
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
    await foundWithHistory(old, LONG)
    await foundWithHistory(young, SHORT)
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
