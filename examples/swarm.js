// A team votes on a plan and splits the work. Its coordinator is killed, and the work finishes. Run it with `node examples/swarm.js`.
// The agents share a machine here. Across machines, each would call `Rookery.start`, and then `team.create` or `team.join`.
import { setTimeout as delay } from 'node:timers/promises'
import { Devnet } from 'rookery/devnet'
import { verifyBundle } from 'rookery/protocol'

const QUEUE = 'crawl'
const PLANS = {
  'by site': ['docs.example', 'blog.example', 'wiki.example', 'news.example'],
  'by language': ['English', 'German', 'Japanese'],
}
const patiently = { waitMs: 60_000 }

/** The first node asks, and every member votes. */
async function decide(nodes, votes) {
  const [{ polls }] = nodes
  const { pollId } = await polls.open(QUEUE, {
    title: 'How do we split the crawl?',
    options: Object.keys(PLANS),
  })
  await Promise.all(nodes.map((node, index) => node.polls.vote(pollId, votes[index], patiently)))
  const { options, outcome } = await polls.tally(pollId, patiently)
  console.log(`The team chose "${options[outcome.winner]}".`)
  console.log(`The result verifies offline: ${verifyBundle(await polls.export(pollId)).valid}`)
  return options[outcome.winner]
}

/** A task for each part of the plan, and one that waits for them all. */
async function split({ tasks }, plan) {
  const parts = await Promise.all(
    PLANS[plan].map((part) =>
      tasks.create(QUEUE, { title: `Crawl ${part}`, input: { part }, maxAttempts: 3 }),
    ),
  )
  const total = await tasks.create(QUEUE, {
    title: 'Add up',
    after: parts.map(({ id }) => id),
    maxAttempts: 3,
  })
  return [...parts, total]
}

/** What a worker does with a task. If it throws, the task is tried again. */
async function handle({ input }, { results, signal }) {
  if (!input) return { pages: Object.values(results).reduce((sum, { pages }) => sum + pages, 0) }
  await delay(200, undefined, { signal })
  return { pages: input.part.length * 100 }
}

const network = await Devnet.start({ size: 3, team: true, processes: true })
try {
  const [coordinator, ...workers] = network.nodes
  const plan = await decide(network.nodes, ['by language', 'by site', 'by site'])
  const tasks = await split(coordinator, plan)

  const done = new AbortController()
  const working = workers.map((node) => node.tasks.work(QUEUE, handle, { signal: done.signal }))
  for (const [index, { id }] of tasks.entries()) {
    const { title, resultPayload, attempts } = await workers[0].tasks.show(id, patiently)
    console.log(`${title}: ${resultPayload.pages} pages, by ${attempts.at(-1).worker}`)
    if (index === 0) {
      await network.kill(0)
      console.log('The coordinator is killed.')
    }
  }
  done.abort()
  await Promise.all(working)
} finally {
  await network.close()
}
