// Finding and deleting a few mails in a small inbox, and in a large one.
import { join } from 'node:path'
import { Rookery } from '../../dist/index.js'
import { type Figure, median, spelt, timed } from './figures.js'
import { TEXT } from './mail.js'
import { inScratch, withActors } from './stage.js'

const SIZES = [10_000, 100_000] as const
/** Each has one mail in every part of the inbox, and a word of its own. */
const THREADS = 15
const PARTS = 20
/** How often each is listed. It can be deleted only once. */
const LISTINGS = 20

/** Gives the id of each thread. */
function fill(node: Rookery, correspondent: Rookery, size: number): Promise<string[]> {
  return withActors(['rookery'], async (bulk) => {
    const { did } = node.identity
    const [address = ''] = node.addresses
    await Promise.all([bulk.do('dial', address), correspondent.peers.connect(address)])
    const openings = Array.from({ length: THREADS }, () =>
      node.mail.send(correspondent.identity.did, 'Go on.', { waitMs: 60_000 }),
    )
    const threads = (await Promise.all(openings)).map(({ id }) => id)
    for (let part = 0; part < PARTS; part++) {
      await bulk.do('mail', did, TEXT, size / PARTS - THREADS, 3)
      await Promise.all(
        threads.map((id, index) => correspondent.mail.reply(id, `${TEXT} topic${index}`, { waitMs: 60_000 })),
      )
    }
    // This also completes the index.
    if ((await node.mail.count({ search: 'topic*' })) !== THREADS * PARTS)
      throw new Error('some mail is missing')
    return threads
  })
}

export function mailScale(): Promise<Figure[]> {
  return inScratch(async (folder) => {
    const start = (name: string | number): Promise<Rookery> =>
      Rookery.start({ home: join(folder, `${name}`) })
    const [correspondent, ...nodes] = (await Promise.all(['other', ...SIZES].map(start))) as [
      Rookery,
      ...Rookery[],
    ]
    try {
      const threads: string[][] = []
      for (const [index, node] of nodes.entries())
        threads.push(await fill(node, correspondent, SIZES[index] as number))
      const from = correspondent.identity.did
      const measures: Record<string, (node: Rookery, search: string, thread: string) => Promise<number>> = {
        'Listing 20 mails by a word': async ({ mail }, search) => (await mail.list({ search })).length,
        'The same by their thread': async ({ mail }, _, thread) => (await mail.list({ thread })).length,
        'Listing 300 by their sender': async ({ mail }) => (await mail.list({ from })).length / THREADS,
        'Deleting 20 by a word': async ({ mail }, search) =>
          (await mail.deleteAll({ search, yes: true })).received,
      }
      const figures: Figure[] = []
      for (const [name, measure] of Object.entries(measures)) {
        const times: [number[], number[]] = [[], []]
        for (let turn = 0; turn < THREADS * (name.startsWith('Deleting') ? 1 : LISTINGS); turn++) {
          const index = turn % THREADS
          for (const [side, node] of nodes.entries()) {
            const run = async (): Promise<void> => {
              if ((await measure(node, `topic${index}`, threads[side]?.[index] as string)) !== PARTS)
                throw new Error(`${name} found others`)
            }
            times[side]?.push(await timed(run))
          }
        }
        const against = {
          against: `among ${spelt(SIZES[0])}`,
          baseline: median(times[0]),
          target: { atMost: 1.5 },
        }
        figures.push({
          measure: `${name}, among ${spelt(SIZES[1])}`,
          unit: 'ms',
          value: median(times[1]),
          ...against,
        })
      }
      return figures
    } finally {
      await Promise.all([correspondent, ...nodes].map((node) => node.close()))
    }
  })
}
