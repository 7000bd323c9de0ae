// Listing a few tasks, beside many channels and among many tasks that are finished.
import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { Rookery } from '../../dist/index.js'
import { alternate, type Figure, median, spelt, timed } from './figures.js'
import { inScratch } from './stage.js'

const CHANNEL = 'work'
const OTHER_CHANNELS = 300
const LISTED = 50
const OPEN = 5
const FINISHED = [120, 1200] as const
const RESULT_BYTES = 60_000
const AT_ONCE = 20
const STARTS = 7
const REPEATS = 100
/** Long enough for a node to finish what new channels give it to do, which it would otherwise take up at its next start. */
const SETTLING_MS = 5000

interface Side {
  fill(node: Rookery): Promise<unknown>
  list(node: Rookery): Promise<void>
}

async function inGroups(count: number, work: (index: number) => Promise<unknown>): Promise<void> {
  for (let done = 0; done < count; done += AT_ONCE)
    await Promise.all(
      Array.from({ length: Math.min(AT_ONCE, count - done) }, (_, index) => work(done + index)),
    )
}

function createTasks(node: Rookery, count: number): Promise<void> {
  return inGroups(count, (index) => node.tasks.create(CHANNEL, { title: `Task ${index}` }))
}

function listing(count: number, status?: 'open'): Side['list'] {
  return async ({ tasks }) => {
    if ((await tasks.list({ channel: CHANNEL, status })).length !== count)
      throw new Error('a listing is wrong')
  }
}

function besideChannels(count: number): Side {
  return {
    async fill(node): Promise<void> {
      await inGroups(count, (index) => node.tasks.create(`other-${index}`, { title: 'Another task' }))
      await createTasks(node, LISTED)
      await delay(SETTLING_MS)
    },
    list: listing(LISTED),
  }
}

function amongFinished(count: number, isTeam: boolean): Side {
  return {
    async fill(node): Promise<void> {
      if (isTeam) await node.team.create('bench', { as: 'lead', yes: true })
      await createTasks(node, OPEN)
      await inGroups(count, async (index) => {
        const { id } = await node.tasks.create(CHANNEL, { title: `Finished ${index}` })
        await node.tasks.claim(id)
        await node.tasks.submit(id, randomBytes(RESULT_BYTES / 2).toString('hex'))
      })
    },
    list: listing(OPEN, 'open'),
  }
}

/** Two figures: for the first listing after a start, and for those that follow. */
function compare(measure: string, against: string, large: Side, small: Side): Promise<Figure[]> {
  return inScratch(async (folder) => {
    async function withNode<Result>(side: Side, use: (node: Rookery) => Promise<Result>): Promise<Result> {
      const node = await Rookery.start({ home: join(folder, side === large ? 'large' : 'small') })
      return use(node).finally(() => node.close())
    }
    const run = (side: Side): Promise<number[]> =>
      withNode(side, async (node) => {
        const times: number[] = []
        while (times.length <= REPEATS) times.push(await timed(() => side.list(node)))
        return times
      })
    for (const side of [large, small]) await withNode(side, side.fill)
    const [ours, theirs] = await alternate(
      () => run(large),
      () => run(small),
      STARTS,
    )
    const figureOf = (name: string, pick: (times: number[]) => number[]): Figure => ({
      measure: name,
      unit: 'ms',
      value: median(ours.flatMap(pick)),
      against,
      baseline: median(theirs.flatMap(pick)),
      target: { atMost: 1.5 },
    })
    return [
      figureOf(measure, (times) => times.slice(1)),
      figureOf('The same, just after a start', (times) => times.slice(0, 1)),
    ]
  })
}

export function tasksBesideChannels(): Promise<Figure[]> {
  const measure = `Listing a channel's ${LISTED} tasks beside ${OTHER_CHANNELS} other channels`
  return compare(measure, 'alone', besideChannels(OTHER_CHANNELS), besideChannels(0))
}

export async function openTasks(): Promise<Figure[]> {
  const [few, many] = FINISHED
  const figures: Figure[] = []
  for (const isTeam of [false, true]) {
    const measure = `Listing ${OPEN} open tasks among ${spelt(many)} finished, ${isTeam ? 'in a team' : 'with a ledger'}`
    figures.push(
      ...(await compare(measure, `among ${few}`, amongFinished(many, isTeam), amongFinished(few, isTeam))),
    )
  }
  return figures
}
