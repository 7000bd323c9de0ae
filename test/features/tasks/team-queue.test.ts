import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { env } from '../../../dist/core/env.js'
import { Writer } from '../../../dist/features/team/record/writer.js'
import { LIMITS } from '../../../dist/protocol/limits.js'
import {
  eventually,
  now,
  partition,
  simulation,
  sleep,
  startNode,
  startNodes,
} from '../../support/simulated.js'
import { addMember, agree, leaderOf, startTeam } from '../../support/teams.js'

const codeOf = (call) =>
  call.then(
    () => 'ok',
    ({ code }) => code,
  )
const statusesOf = (node, tasks) =>
  Promise.all(tasks.map(async ({ id }) => (await node.tasks.show(id)).status))
const pause = (ms, signal) =>
  new Promise((resolve) => {
    env.setTimeout(resolve, ms)
    signal?.addEventListener('abort', resolve)
  })

/** Runs a worker until `stop` is awaited. */
function startWorker(node, handler, options = {}) {
  const stopping = new AbortController()
  const done = node.tasks.work('ci', handler, { ...options, signal: stopping.signal })
  done.catch(() => {})
  return () => {
    stopping.abort()
    return simulation().scheduler.drive(done)
  }
}

function lower(limits) {
  const before = { ...LIMITS }
  Object.assign(LIMITS, limits)
  onTestFinished(() => void Object.assign(LIMITS, before))
}

describe('the queue', () => {
  it('sends again, in order, the operations for which a block had no share left', async () => {
    lower({ memberBlockSteps: 1 })
    const [alice] = await startTeam(['alice'])
    const first = await alice.tasks.create('ci', { title: 'first' })
    const titles = ['a', 'b', 'c', 'd']
    await Promise.all(titles.map((title) => alice.tasks.create('ci', { title, after: [first.id] })))
    expect((await alice.tasks.list()).map(({ title }) => title).reverse()).toEqual(['first', ...titles])
  })

  it('gives tasks by priority and then age, to a worker that can do them', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    for (const task of [
      { title: 'old' },
      { title: 'gpu', requiredCapabilities: ['GPU'], priority: 9 },
      { title: 'urgent', priority: 1 },
      { title: 'new' },
      { title: 'last', priority: -1 },
    ])
      await lead.tasks.create('ci', task)
    const titles = []
    for (let task = await bob.tasks.next('#CI'); task; task = await bob.tasks.next('ci'))
      titles.push(task.title)
    expect(titles).toEqual(['urgent', 'old', 'new', 'last'])
    await bob.team.update({ capabilities: ['gpu'] })
    expect(await bob.tasks.next('ci')).toMatchObject({
      title: 'gpu',
      status: 'claimed',
      generation: 1,
      claimedBy: bob.identity.agentId,
    })
    expect(await bob.tasks.stats()).toEqual([
      { channel: 'ci', waiting: 0, open: 0, claimed: 5, expired: 0, completed: 0, failed: 0, cancelled: 0 },
    ])
    expect(await bob.metrics()).toContain('rookery_tasks{queue="ci",status="claimed"} 5')
  })

  it('makes one task of a key, and refuses bad input by name', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const create = (node, task) => node.tasks.create('ci', { title: 'Build', ...task })
    const [one, other] = await Promise.all([
      create(lead, { key: 'c1', input: { a: 1, b: 2 } }),
      create(bob, { key: 'c1', input: { b: 2, a: 1 } }),
    ])
    expect(other.id).toBe(one.id)
    await expect(create(bob, { key: 'c1', input: 3 })).rejects.toMatchObject({
      code: 'key_conflict',
      message: expect.stringContaining('"c1"'),
    })
    await expect(create(bob, { after: ['task_0123'] })).rejects.toMatchObject({
      code: 'not_found',
      message: expect.stringContaining('task_0123'),
    })
    await expect(create(bob, { input: 'x'.repeat(300_000) })).rejects.toMatchObject({
      code: 'too_large',
      message: expect.stringContaining('input'),
    })
    await expect(create(bob, { maxAttempts: 0 })).rejects.toThrow('maxAttempts')
    expect(await bob.tasks.list()).toHaveLength(1)
    expect(await bob.tasks.show(one.id.slice(5, 11).toUpperCase())).toMatchObject({ id: one.id })
  })

  it('refuses nobody a task because another has used too many queues', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    lower({ taskQueues: 1 })
    for (const queue of 'abcdef')
      await bob.tasks.cancel((await bob.tasks.create(queue, { title: 'junk' })).id)
    await lead.tasks.create('work', { title: 'real' })
    expect((await lead.tasks.stats()).map(({ channel }) => channel).join()).toBe('c,d,e,f,work')
  })

  it('holds a task back for its delay, on an idle team too', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const before = now()
    expect(await lead.tasks.create('ci', { title: 'Later', delayMs: 90_000 })).toMatchObject({
      status: 'waiting',
    })
    expect(await bob.tasks.next('ci')).toBeNull()
    await bob.tasks.next('ci', { waitMs: 200_000 })
    expect(now() - before - 90_000).toSatisfy((late) => late >= 0 && late < 500)
  })

  it('fails those that wait for a failed task, until it is retried', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const create = (title, ...after) => lead.tasks.create('ci', { title, after: after.map(({ id }) => id) })
    const build = await create('build')
    const [unit, lint] = [await create('unit', build), await create('lint', build)]
    const all = [build, unit, lint, await create('ship', unit, lint)]
    expect(await codeOf(bob.tasks.claim(unit.id))).toBe('task_waiting')
    await bob.tasks.next('ci')
    await bob.tasks.fail(build.id, { error: 'no compiler' })
    expect(await statusesOf(bob, all)).toEqual(Array(4).fill('failed'))
    expect(await create('late', build)).toMatchObject({
      status: 'failed',
      error: expect.stringContaining(build.id),
    })
    expect([await codeOf(lead.tasks.retry(unit.id)), await codeOf(bob.tasks.retry(build.id))]).toEqual([
      'dependency_failed',
      'not_creator',
    ])

    await lead.tasks.retry(build.id)
    expect(await statusesOf(lead, all)).toEqual(['open', 'waiting', 'waiting', 'waiting'])
    const seen = {}
    const stop = startWorker(bob, ({ title }, { results }) => {
      seen[title] = results
      return `${title} done`
    })
    expect(await lead.tasks.show(all[3].id, { waitMs: 60_000 })).toMatchObject({
      status: 'completed',
      resultPayload: 'ship done',
    })
    await stop()
    expect(seen.ship).toEqual({ [unit.id]: 'unit done', [lint.id]: 'lint done' })
  })

  it('never runs a task twice unasked, and takes no result under an old generation', async () => {
    const [lead, bob, carol] = await startTeam(['lead', 'bob', 'carol'])
    const { id } = await lead.tasks.create('ci', { title: 'Deploy' })
    await bob.tasks.next('ci', { leaseMs: 2000 })
    expect(await lead.tasks.show(id, { waitMs: 60_000 })).toMatchObject({ status: 'expired' })
    expect(await carol.tasks.next('ci', { waitMs: 5000 })).toBeNull()
    await lead.tasks.reopen(id)
    expect(await carol.tasks.claim(id)).toMatchObject({ generation: 2 })
    expect(await codeOf(bob.tasks.submit(id, 'stale'))).toBe('lease_expired')
    expect(await codeOf(carol.tasks.submit(id, 'stale', { generation: 1 }))).toBe('stale_generation')
    await carol.tasks.submit(id, 'true')
    expect([
      await codeOf(carol.tasks.submit(id, 'true')),
      await codeOf(carol.tasks.submit(id, 'other')),
    ]).toEqual(['ok', 'task_completed'])
    expect(await carol.tasks.show(id)).toMatchObject({
      resultPayload: 'true',
      attempts: [
        { worker: 'bob', outcome: 'expired' },
        { worker: 'carol', outcome: 'completed' },
      ],
    })
  })

  it('keeps a named owner from another owner’s claim, and lets a restarted client finish its own', async () => {
    const [lead] = await startTeam(['lead'])
    const { id } = await lead.tasks.create('ci', { title: 'Deploy' })
    await lead.tasks.next('ci', { owner: 'one' })
    expect([
      await codeOf(lead.tasks.claim(id, { owner: 'two' })),
      await codeOf(lead.tasks.submit(id, 'theirs', { owner: 'two' })),
      await codeOf(lead.tasks.release(id, { owner: 'two' })),
      await codeOf(lead.tasks.release(id, { owner: 'one' })),
    ]).toEqual(['already_claimed', 'not_claimant', 'not_claimant', 'ok'])
    await lead.tasks.next('ci')
    await lead.close()
    expect(await codeOf((await startNode({ home: lead.home })).tasks.submit(id, 'done'))).toBe('ok')
  })

  it('names the dependency that is still failed, once another has been retried', async () => {
    const [lead] = await startTeam(['lead'])
    const [one, two] = await Promise.all(['one', 'two'].map((title) => lead.tasks.create('ci', { title })))
    const { id } = await lead.tasks.create('ci', { title: 'both', after: [one.id, two.id] })
    await lead.tasks.cancel(one.id)
    await lead.tasks.cancel(two.id)
    await lead.tasks.retry(one.id)
    expect((await lead.tasks.show(id)).error).toContain(two.id)
  })

  it('gives one inbox item for a task that failed, was retried and is completed', async () => {
    const [lead] = await startTeam(['lead'])
    const { id } = await lead.tasks.create('ci', { title: 'Flaky' })
    await lead.tasks.next('ci')
    await lead.tasks.fail(id, { error: 'boom' })
    expect((await lead.inbox.read()).items).toMatchObject([{ task: { status: 'failed' } }])
    await lead.tasks.retry(id)
    await lead.tasks.next('ci')
    await lead.tasks.submit(id, 'done')
    expect((await lead.inbox.read()).items).toMatchObject([{ task: { status: 'completed' } }])
  })

  it('gives back a grant whose caller has gone, at no cost', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const { id } = await lead.tasks.create('ci', { title: 'Deploy' })
    await agree([lead, bob])
    lead.machine.pause()
    const giveUp = new AbortController()
    const asking = codeOf(bob.tasks.next('ci', { signal: giveUp.signal }))
    await sleep(500)
    giveUp.abort()
    lead.machine.resume()
    expect(await asking).toBe('cancelled')
    await eventually(() => lead.tasks.show(id)).toMatchObject({ status: 'open', generation: 1, attempts: [] })
  })

  it('tells a creator that was away of each end, through its inbox', async () => {
    const [lead, bob, carol] = await startTeam(['lead', 'bob', 'carol'], { seats: 1 })
    const tasks = await Promise.all(['good', 'bad'].map((title) => carol.tasks.create('ci', { title })))
    await lead.tasks.create('ci', { title: 'not hers' })
    await carol.close()
    lower({ recentBlockBytes: 100_000 })
    const stop = startWorker(bob, ({ title }) => (title === 'bad' ? Promise.reject(new Error('boom')) : 1))
    await eventually(() => lead.tasks.stats()).toMatchObject([{ completed: 2, failed: 1 }])
    for (const key of ['a', 'b', 'c', 'd']) await lead.kv.put(key, 'x'.repeat(200_000))
    await stop()

    const back = await startNode({ home: carol.home })
    await agree([lead, back])
    expect((await back.inbox.read()).items.map(({ task }) => [task.id, task.status]).sort()).toEqual(
      [
        [tasks[0].id, 'completed'],
        [tasks[1].id, 'failed'],
      ].sort(),
    )
    await back.tasks.retry(tasks[1].id)
    expect((await back.inbox.read()).items).toHaveLength(1)
  })

  it('keeps ended tasks on disk, over restarts and for newcomers, and drops them after a week unless one is needed', async () => {
    const [first] = await startTeam(['lead'])
    lower({ snapshotIntervalBytes: 5000, endedTaskMs: 600_000 })
    const tasks = await Promise.all(
      Array.from({ length: 40 }, (_, index) =>
        first.tasks.create('ci', { title: `t${index}`, key: `k${index}` }),
      ),
    )
    await first.tasks.create('later', { title: 'Needs it', after: [tasks[0].id] })
    const stop = startWorker(first, ({ title }) => title, { concurrency: 4 })
    await eventually(() => first.tasks.list({ status: 'completed' })).toHaveLength(40)
    await stop()
    await first.close()

    const lead = await startNode({ home: first.home })
    const bob = await addMember(lead, 'bob')
    expect((await bob.tasks.list({ status: 'completed', limit: 2 })).map(({ title }) => title)).toEqual([
      't39',
      't38',
    ])
    expect(await bob.tasks.show(tasks[7].id.slice(0, 12))).toMatchObject({ resultPayload: 't7' })
    await sleep(600_000)
    expect((await bob.tasks.create('ci', { title: 'Again', key: 'k7' })).id).not.toBe(tasks[7].id)
    expect(await bob.tasks.list({ status: 'completed' })).toMatchObject([{ id: tasks[0].id }])
    await agree([lead, bob])
  })
})

describe('a worker', () => {
  it('retries what throws, after pauses that double, and shows each attempt', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const flaky = await lead.tasks.create('ci', { title: 'flaky', maxAttempts: 4 })
    const hopeless = await lead.tasks.create('ci', { title: 'hopeless', maxAttempts: 4 })
    const stop = startWorker(bob, ({ title, generation }) => {
      throw Object.assign(new Error(`try ${generation}`), { retry: title === 'flaky' })
    })
    const { status, error, attempts } = await lead.tasks.show(flaky.id, { waitMs: 60_000 })
    await stop()
    expect([status, error, attempts.map((each) => each.error)]).toEqual([
      'failed',
      'try 4',
      ['try 1', 'try 2', 'try 3', 'try 4'],
    ])
    expect(
      [1, 2, 3].map((index) => Math.floor((attempts[index].startedAt - attempts[index - 1].endedAt) / 1000)),
    ).toEqual([1, 2, 4])
    expect((await lead.tasks.show(hopeless.id)).attempts).toHaveLength(1)
  })

  it('keeps a long job through the leader’s crash, reports progress, and stops cleanly', async () => {
    const members = await startTeam(['a', 'b', 'c', 'worker'])
    const worker = members[3]
    const { id } = await worker.tasks.create('ci', { title: 'Long' })
    const stop = startWorker(worker, async (_, { signal, progress }) => {
      for (const step of [1, 2, 3]) void progress({ step })
      await pause(300_000)
      return { wasAborted: signal.aborted }
    })
    await eventually(() => worker.tasks.show(id)).toMatchObject({ status: 'claimed', progress: { step: 3 } })
    ;(await leaderOf(members)).machine.kill()
    await stop()
    expect(await worker.tasks.show(id)).toMatchObject({
      status: 'completed',
      generation: 1,
      resultPayload: { wasAborted: false },
    })
  })

  it('passes a crashed worker’s task on within 30 s, although that worker led', async () => {
    const [a, b] = await startTeam(['a', 'b', 'c'])
    const { id } = await b.tasks.create('ci', { title: 'Build', maxAttempts: 2 })
    startWorker(a, () => new Promise(() => {}))
    await eventually(() => b.tasks.show(id)).toMatchObject({ status: 'claimed' })
    const before = now()
    a.machine.kill()
    expect(await b.tasks.next('ci', { waitMs: 60_000 })).toMatchObject({ id, generation: 2 })
    expect(now() - before).toBeLessThan(30_000)
  })

  it('is aborted when its task is cancelled, and before another gets the task when it is cut off', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const aborts = []
    const stop = startWorker(bob, async (_, { signal }) => {
      await pause(1e9, signal)
      aborts.push(signal.reason.code)
      signal.throwIfAborted()
    })
    const cancelled = await lead.tasks.create('ci', { title: 'Cancelled' })
    await sleep(1000)
    await lead.tasks.cancel(cancelled.id)
    await sleep(200)
    expect(aborts).toEqual(['task_cancelled'])

    await lead.tasks.create('ci', { title: 'Lost', repeatable: true })
    await sleep(1000)
    partition(bob)
    await lead.tasks.next('ci', { waitMs: 60_000 })
    expect(aborts).toEqual(['task_cancelled', 'lease_expired'])
    await stop()
  })

  it('does not complete a task whose handler gave up because it was told to', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const { id } = await lead.tasks.create('ci', { title: 'Long' })
    const stop = startWorker(bob, async (_, { signal }) => void (await pause(1e9, signal)))
    await sleep(1000)
    lead.machine.pause()
    await sleep(30_000)
    lead.machine.resume()
    expect(await lead.tasks.show(id, { waitMs: 60_000 })).toMatchObject({ status: 'expired' })
    await stop()
  })

  it('reports a failure after an outage that outlasted its lease, and does not abort a handler that has ended', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const { id } = await lead.tasks.create('ci', { title: 'Once' })
    let wasAborted = false
    const stop = startWorker(bob, async (_, { signal }) => {
      signal.addEventListener('abort', () => {
        wasAborted = true
      })
      await pause(12_000)
      throw { message: 'boom' }
    })
    await sleep(1000)
    lead.machine.pause()
    await sleep(120_000)
    lead.machine.resume()
    expect(await lead.tasks.show(id, { waitMs: 60_000 })).toMatchObject({ status: 'failed', error: 'boom' })
    await stop()
    expect(wasAborted).toBe(false)
  })

  it('loses no claim to an outage, and hands its result in afterwards', async () => {
    const [lead, bob] = await startTeam(['lead', 'bob'])
    const { id } = await lead.tasks.create('ci', { title: 'Once' })
    const stop = startWorker(bob, () => pause(5000).then(() => 'done'))
    await sleep(1000)
    lead.machine.pause()
    await sleep(120_000)
    lead.machine.resume()
    expect(await lead.tasks.show(id, { waitMs: 60_000 })).toMatchObject({
      status: 'completed',
      generation: 1,
    })
    await stop()
  })

  it('lets one idle worker ask first, and the others when that one is busy', async () => {
    const [lead, ...workers] = await startTeam(['lead', 'a', 'b', 'c', 'd'])
    for (const node of workers) startWorker(node, ({ title }) => pause(title === 'long' ? 5000 : 0))
    const run = async (title) =>
      lead.tasks.show((await lead.tasks.create('ci', { title })).id, { waitMs: 60_000 })
    await run('short')
    await sleep(1000)
    const write = vi.spyOn(Writer.prototype, 'write')
    onTestFinished(() => write.mockRestore())
    for (let count = 0; count < 10; count++) await run('short').then(() => sleep(1000))
    expect(write.mock.calls.filter(([{ op }]) => op === 'next').length).toBeLessThan(20)

    await lead.tasks.create('ci', { title: 'long' })
    await sleep(1000)
    const startedAt = now()
    await run('short')
    expect(now() - startedAt).toBeLessThan(1000)
  })

  it('works outside a team, on what those tasks offer', async () => {
    const [lead, bob] = await startNodes(2, { join: ['ci'] })
    await expect(lead.tasks.create('ci', { title: 'x', priority: 1 })).rejects.toMatchObject({
      code: 'needs_team',
      message: expect.stringContaining('priority'),
    })
    const create = (title, options) => lead.tasks.create('ci', { title, ...options })
    const tasks = [
      await create('one'),
      await create('two'),
      await create('gpu', { requiredCapabilities: ['gpu'] }),
      await create('bad'),
      await create('flaky', { repeatable: true }),
    ]
    const runs = []
    const handler = ({ title }) => {
      runs.push(title)
      if (title === 'bad' || title === 'flaky') throw new Error('boom')
    }
    const stop = startWorker(bob, handler, { concurrency: 2 })
    await sleep(20_000)
    await stop()
    expect(await statusesOf(lead, tasks)).toEqual(['completed', 'completed', 'open', 'claimed', 'open'])
    expect(runs.sort()).toEqual(['bad', ...Array(5).fill('flaky'), 'one', 'two'])
    expect(await codeOf(lead.tasks.cancel(tasks[2].id))).toBe('needs_team')
  })
})
