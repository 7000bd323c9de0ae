// What a node costs while nothing happens, and what many small channels cost a newcomer.
import { setTimeout as delay } from 'node:timers/promises'
import { alternate, type Figure, median, repeated } from './figures.js'
import { type Actor, withActors } from './stage.js'

const CHANNELS = 300
const LOOK_MS = 10_000
/** A node that is still announcing its channels has several times this traffic between two looks. */
const ANNOUNCING_BYTES = 50_000
const MOST_LOOKS = 30
const MINUTE_MS = 60_000

interface Cost {
  cpuMs: number
  kB: number
}

interface Scene {
  /** How many channels the measured node is in, and how many each of the other two is in. */
  channels: [own: number, second: number, third: number]
  /** A fourth node connects as the first minute begins, and joins nothing. */
  hasVisitor?: boolean
}

/** If the traffic never falls, the minutes are measured all the same, and show that. */
async function untilAnnounced(actor: Actor): Promise<void> {
  for (let [looks, before] = [0, 0]; looks < MOST_LOOKS; looks++) {
    await delay(LOOK_MS)
    const bytes = await actor.do('bytes')
    if (bytes - before < ANNOUNCING_BYTES) return
    before = bytes
  }
}

/** The cost of a first minute, and of `RUNS` more. They begin when `untilAllSettled` resolves. */
function minutesOf({ channels, hasVisitor }: Scene, untilAllSettled: () => Promise<void>): Promise<Cost[]> {
  return withActors(Array(hasVisitor ? 4 : 3).fill('rookery'), async (...actors) => {
    const [measured, second, third, visitor] = actors as [Actor, Actor, Actor, Actor?]
    const address = await measured.do('address')
    for (const [index, actor] of actors.entries()) {
      await actor.do('leave')
      await actor.do('joinQuiet', channels[index] ?? 0, 1)
    }
    for (const other of [second, third]) await other.do('dial', address)
    await untilAnnounced(measured)
    await untilAllSettled()
    const minute = async (begin?: () => unknown): Promise<Cost> => {
      const [cpuMs, bytes] = [await measured.do('cpuMs'), await measured.do('bytes')]
      await Promise.all([begin?.(), delay(MINUTE_MS)])
      return {
        cpuMs: (await measured.do('cpuMs')) - cpuMs,
        kB: ((await measured.do('bytes')) - bytes) / 1000,
      }
    }
    return [await minute(() => visitor?.do('dial', address)), ...(await repeated(minute))]
  })
}

/** The scenes run side by side, as they are nearly idle and each takes minutes. */
export async function idle(): Promise<Figure[]> {
  const many: Scene['channels'] = [CHANNELS, CHANNELS, CHANNELS]
  const scenes: Scene[] = [
    { channels: [1, 1, 1] },
    { channels: many },
    { channels: many, hasVisitor: true },
    { channels: [0, 0, 0] },
    { channels: [0, CHANNELS, 0] },
  ]
  let unsettled = scenes.length
  const untilAllSettled = async (): Promise<void> => {
    unsettled--
    while (unsettled > 0) await delay(100)
  }
  // If one scene fails, the others must not wait for it.
  const minutes = await Promise.all(scenes.map((scene) => minutesOf(scene, untilAllSettled))).finally(() => {
    unsettled = 0
  })
  const costOf = (scene: number, cost: keyof Cost): number =>
    median((minutes[scene] as Cost[]).slice(1).map((minute) => minute[cost]))
  const rowsOf = (scene: number, measure: string): Figure[] => [
    {
      measure: `${measure}: CPU time`,
      unit: 'ms',
      value: costOf(scene, 'cpuMs'),
      against: 'one channel',
      baseline: costOf(0, 'cpuMs'),
      target: { atMost: 3 },
    },
    { measure: 'The same: traffic', unit: 'kB', value: costOf(scene, 'kB'), target: { atMost: 30 } },
  ]
  return [
    ...rowsOf(1, `An idle minute with ${CHANNELS} quiet channels`),
    ...rowsOf(2, 'The same while a visitor that joins nothing is connected'),
    {
      measure: 'Traffic in the minute in which that visitor arrives, one run',
      unit: 'kB',
      value: minutes[2]?.[0]?.kB as number,
      target: { atMost: 30 },
    },
    {
      measure: `An idle minute beside a peer that is alone in ${CHANNELS} channels: CPU time`,
      unit: 'ms',
      value: costOf(4, 'cpuMs'),
      against: 'beside none',
      baseline: costOf(3, 'cpuMs'),
      target: { atMost: 2 },
    },
  ]
}

function fetching(channels: number): Promise<number> {
  return withActors(['rookery', 'rookery'], async (holder, newcomer) => {
    await holder.do('joinQuiet', channels, CHANNELS / channels)
    await newcomer.do('joinQuiet', channels, 0)
    const startedAt = await newcomer.do('dial', await holder.do('address'))
    return (await newcomer.do('untilHolding', CHANNELS)) - startedAt
  })
}

export async function newcomer(): Promise<Figure[]> {
  const [many, one] = await alternate(
    () => fetching(CHANNELS),
    () => fetching(1),
  )
  return [
    {
      measure: `A newcomer fetching ${CHANNELS} channels of one post`,
      unit: 'ms',
      value: median(many),
      against: `one channel of ${CHANNELS} posts`,
      baseline: median(one),
      target: { atMost: 3 },
    },
  ]
}
