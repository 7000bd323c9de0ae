import { setTimeout as delay } from 'node:timers/promises'
import type { Command } from 'commander'
import type { Devnet } from '../../devnet/index.js'
import type { TaskHandler } from '../../features/tasks/options.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Task } from '../../protocol/tasks/reports.js'
import type { Rookery } from '../../runtime/rookery.js'
import type { Output } from '../output.js'
import type { Shell } from '../shell.js'
import { joined, styled, type Text, table } from '../terminal.js'

const NAMES = ['alice', 'bob', 'carol']
const QUEUE = 'archive'
const PLANS: Record<string, string[]> = {
  'by year': ['2021', '2022', '2023', '2024', '2025', '2026'],
  'by author': ['A to H', 'I to P', 'Q to Z'],
}
const VOTES = ['by author', 'by year', 'by year']
const PART_MS = 200
const WAIT = { waitMs: 60_000 }

type Narrator = (step: string, details?: Text[]) => Promise<void>

export function addDemoCommand(program: Command, shell: Shell): void {
  program
    .command('demo')
    .description('watch a team of three vote, split the work, and finish it with its coordinator killed')
    .action(() => demo(shell.output))
}

async function demo(output: Output): Promise<void> {
  const { Devnet } = await import('../../devnet/index.js')
  const say: Narrator = (step, details = []) =>
    output.show({ step }, () => [styled('bold', step), ...details.map((line) => joined(['  ', line])), ''])

  const network = await Devnet.start({ size: NAMES.length, team: 'demo', processes: true })
  try {
    await introduce(network, say)
    const plan = await decide(network, say)
    const tasks = await split(network.node(0), plan, say)
    await work(network, tasks, say)
    await say(
      'Your turn: "rookery team create NAME --as YOU" starts a team, and "rookery --help" lists the rest.',
    )
  } finally {
    await network.close()
  }
}

async function introduce({ nodes }: Devnet, say: Narrator): Promise<void> {
  await Promise.all(nodes.map((node, index) => node.team.update({ as: NAMES[index] })))
  await say(
    'Three agents are a team on this machine, each with its own process and key. There is no server.',
    table(nodes.map(({ identity }, index) => [String(NAMES[index]), identity.did])),
  )
}

async function decide(network: Devnet, say: Narrator): Promise<string> {
  const { verifyBundle } = await import('../../protocol/index.js')
  const question = { title: 'How do we split the archive?', options: Object.keys(PLANS) }
  const { pollId } = await network.node(0).polls.open(QUEUE, question)
  await Promise.all(VOTES.map((option, index) => network.node(index).polls.vote(pollId, option, WAIT)))

  const carol = network.node(2)
  const { options, counts, outcome, final } = await carol.polls.tally(pollId, WAIT)
  const plan = options[outcome.winner ?? -1]
  if (!final || !plan || !verifyBundle(await carol.polls.export(pollId)).valid)
    throw new RookeryError('internal', 'The poll has no result that verifies.')
  await say(
    `Alice asks: "${question.title}" All three vote, and Carol verifies the result offline.`,
    table(
      options.map((option, index) => [
        option === plan ? styled('green', option) : option,
        counts[index] ?? 0,
      ]),
    ),
  )
  return plan
}

/** The last task waits for all the others. */
async function split(alice: Rookery, plan: string, say: Narrator): Promise<Task[]> {
  const parts = await Promise.all(
    (PLANS[plan] ?? []).map((part, index) =>
      alice.tasks.create(QUEUE, {
        title: `Index ${part}`,
        input: { pages: 100 * (index + 1) },
        maxAttempts: 3,
      }),
    ),
  )
  const merge = await alice.tasks.create(QUEUE, {
    title: 'Merge',
    after: parts.map(({ id }) => id),
    maxAttempts: 3,
  })
  await say(`Alice queues ${parts.length} tasks, and one more that needs their results.`)
  return [...parts, merge]
}

const index: TaskHandler = async ({ input }, { results }) => {
  await delay(PART_MS)
  const counts = (input ? [input] : Object.values(results)) as { pages: number }[]
  return { pages: counts.reduce((sum, { pages }) => sum + pages, 0) }
}

async function work(network: Devnet, tasks: Task[], say: Narrator): Promise<void> {
  const carol = network.node(2)
  const untilEnded = (some: Task[]): Promise<Task[]> =>
    Promise.all(some.map(({ id }) => carol.tasks.show(id, WAIT)))
  const done = new AbortController()
  const workers = Promise.all(
    network.nodes.slice(1).map((node) => node.tasks.work(QUEUE, index, { signal: done.signal })),
  )

  async function watch(): Promise<void> {
    await say('Bob and Carol start work.', resultsView(await untilEnded(tasks.slice(0, 2))))
    await network.kill(0)
    await say('Alice, who made the tasks and founded the team, is killed with SIGKILL.')
    const rest = await untilEnded(tasks.slice(2))
    const { leader } = await carol.team.show()
    await say(`The team goes on, led by ${leader}, and the work finishes.`, resultsView(rest))
  }
  await Promise.all([workers, watch().finally(() => done.abort())])
}

function resultsView(tasks: Task[]): Text[] {
  const rows = tasks.map(({ title, status, attempts, resultPayload }) => {
    if (status !== 'completed') throw new RookeryError('internal', `The task "${title}" is ${status}.`)
    return [title, `by ${attempts?.at(-1)?.worker}`, JSON.stringify(resultPayload)]
  })
  return table(rows)
}
