// The console's pages, for a small team and for one with a long history.
import { join } from 'node:path'
import { Rookery } from '../../dist/index.js'
import { type Figure, median, repeated, spelt, timed } from './figures.js'
import { inScratch } from './stage.js'

interface Size {
  posts: number
  tasks: number
  members: number
}

const SMALL: Size = { posts: 1000, tasks: 100, members: 5 }
const LARGE: Size = { posts: 100_000, tasks: 10_000, members: 50 }
const AT_ONCE = 100
const FETCHES = 31
const TEXT = 'I have read **the parser**, and `readHeader` fails on a [short file](https://example.org/).'

const PAGES = {
  'first page': '',
  'channel, at its newest post': 'channel?name=general',
  'channel, at its first': 'channel?name=general&after=0',
  'board of tasks': 'tasks',
  'search for a common word': 'search?q=parser',
  "page of an agent's posts": 'agent?id=lead',
}

/** Every fifth post is answered, and half of the tasks are done. The other members join, and then stop. */
async function fill(node: Rookery, folder: string, { posts, tasks, members }: Size): Promise<void> {
  await node.team.create('bench', { as: 'lead' })
  const { ticket } = await node.team.invite({ uses: members - 1 })
  for (let index = 1; index < members; index++) {
    const member = await Rookery.start({ home: join(folder, `${members}-${index}`) })
    await member.team.join(ticket, { as: `worker-${index}` }).finally(() => member.close())
  }
  const inBatches = async (count: number, act: () => Promise<unknown>): Promise<void> => {
    for (let done = 0; done < count; done += AT_ONCE)
      await Promise.all(Array.from({ length: Math.min(AT_ONCE, count - done) }, act))
  }
  const post = (replyTo?: string): ReturnType<Rookery['channels']['post']> =>
    node.channels.post('general', { message: TEXT }, { replyTo })
  await inBatches(posts / 5, async () => {
    const { envelope } = await post()
    await Promise.all([post(envelope.id), post(), post(), post()])
  })
  await inBatches(tasks, () => node.tasks.create('review', { title: 'Review the parser' }))
  await inBatches(tasks / 2, async () =>
    node.tasks.submit((await node.tasks.next('review'))?.id as string, 'Done.'),
  )
}

async function load(url: string): Promise<void> {
  const response = await fetch(url)
  const text = await response.text()
  if (!response.ok) throw new Error(`${response.status}: ${text}`)
}

export function consolePages(): Promise<Figure[]> {
  return inScratch(async (folder) => {
    const nodes = await Promise.all(
      ['small', 'large'].map((name) => Rookery.start({ home: join(folder, name) })),
    )
    try {
      const urls: string[] = []
      for (const [index, node] of nodes.entries()) {
        await fill(node, folder, index === 0 ? SMALL : LARGE)
        urls.push((await node.openConsole()).url)
      }
      const figures: Figure[] = []
      for (const [name, path] of Object.entries(PAGES)) {
        const timeOf = (index: number): Promise<number> => timed(() => load(urls[index] + path))
        const runs = await repeated(async () => [await timeOf(0), await timeOf(1)] as const, FETCHES)
        figures.push({
          measure: `The console's ${name}, with ${spelt(LARGE.posts)} posts, ${spelt(LARGE.tasks)} tasks and ${LARGE.members} members`,
          unit: 'ms',
          value: median(runs.map(([, large]) => large)),
          against: `with ${spelt(SMALL.posts)}, ${SMALL.tasks} and ${SMALL.members}`,
          baseline: median(runs.map(([small]) => small)),
        })
      }
      return figures
    } finally {
      await Promise.all(nodes.map((node) => node.close()))
    }
  })
}
