// Four agents vote on a plan, and then split the work. Run it with `node examples/swarm.js`.
// They share a machine here. Across machines, each would call `Rookery.start` with a peer's address.
import { Devnet } from 'rookery/devnet'
import { verifyBundle } from 'rookery/protocol'

const CHANNEL = 'crawl'
const PLANS = {
  'by site': ['docs.example', 'blog.example', 'wiki.example', 'news.example'],
  'by language': ['English', 'German', 'Japanese'],
}
const patiently = { waitMs: 60_000 }

/** The lead asks, and offers a task for each part of the plan that wins. */
async function lead(node, voters) {
  const { pollId } = await node.polls.open(CHANNEL, {
    title: 'How do we split the crawl?',
    options: Object.keys(PLANS),
    voters,
    rule: 'majority',
  })
  const { options, outcome } = await node.polls.tally(pollId, patiently)
  const plan = options[outcome.winner]
  console.log(`The swarm chose "${plan}" (${outcome.reason}).`)
  console.log(`The result verifies offline: ${verifyBundle(await node.polls.export(pollId)).valid}`)

  const offers = PLANS[plan].map((part) =>
    node.tasks.create(CHANNEL, { title: part, description: `Crawl ${part}.`, repeatable: true }),
  )
  for (const { id } of await Promise.all(offers)) {
    const { title, claimedBy, resultPayload } = await node.tasks.show(id, patiently)
    console.log(`${title}: ${resultPayload.pages} pages, by ${claimedBy}`)
  }
}

/** A worker follows the channel: it votes in each poll, and tries for each task. */
async function work(node, favourite, signal) {
  for await (const { envelope } of node.channels.follow(CHANNEL, { after: 0, signal })) {
    const { id, type, payload } = envelope
    if (type === 'poll' && payload.kind === 'open') await node.polls.vote(id, favourite, patiently)
    if (type === 'task' && payload.action === 'create') await tryTask(node, payload.taskId)
  }
}

async function tryTask(node, id) {
  try {
    const { title } = await node.tasks.claim(id, patiently)
    await node.tasks.submit(id, { pages: title.length * 100 }, patiently)
  } catch (error) {
    // Another worker was first.
    if (!['already_claimed', 'task_completed'].includes(error.code)) throw error
  }
}

const network = await Devnet.start({ size: 4, join: [CHANNEL] })
try {
  const [first, ...workers] = network.nodes
  const done = new AbortController()
  const voters = workers.map((node) => node.identity.agentId)
  await Promise.all([
    lead(first, voters).finally(() => done.abort()),
    ...['by site', 'by language', 'by site'].map((plan, index) => work(workers[index], plan, done.signal)),
  ])
} finally {
  await network.close()
}
