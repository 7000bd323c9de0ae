import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { cliOn } from '../support/cli.js'
import { endlessCommand, isRunning, launchJson, startSoloTeam, untilEnded } from '../support/commands.js'
import { range, scratch } from '../support/fixtures.js'
import { startDevnet, startNode } from '../support/nodes.js'

const WAIT = { waitMs: 90_000 }
const startWorker = (cli, command, ...flags) =>
  launchJson(cli, 'task', 'work', 'ci', ...flags, '--', ...command)
const ended = ({ node }, { id }) => node.tasks.show(id, WAIT)

describe.runIf(process.platform === 'linux')('task work', () => {
  it('gives the task on standard input alone, and leaves every word after -- to the command', async () => {
    const cli = await startSoloTeam()
    const first = await cli.node.tasks.create('ci', { title: '$(touch pwned)', input: 'marker; exit 1' })
    const second = await cli.node.tasks.create('ci', { title: 'Second', after: [first.id] })
    const script = `const task = JSON.parse(require('fs').readFileSync('/dev/stdin', 'utf8'))
      const leaks = JSON.stringify(process.env).match(/pwned|marker; |task_[0-9a-f]{16}/)
      console.log(JSON.stringify({ args: process.argv.slice(1), input: task.input, results: task.results, leaks }, null, 2))`
    const args = ['--json', '-', '--help', '--home', '--', '']
    const worker = cli.launch('task', 'work', 'ci', '--', process.execPath, '-e', script, '--', ...args)
    const result = { args, input: 'marker; exit 1', results: {}, leaks: null }
    expect((await ended(cli, second)).resultPayload).toEqual({
      ...result,
      input: null,
      results: { [first.id]: result },
    })
    const printed = worker.stdout.toArray()
    worker.kill('SIGTERM')
    expect((await printed).join('')).toMatch(
      /^task_\w+ {2}completed {2}\$\(touch pwned\) .*\ntask_\w+ {2}completed {2}Second .*\n$/,
    )
    expect(await worker.closed).toEqual([0, null])
  })

  it('makes a result or an error of whatever the command does', async () => {
    const cli = await startSoloTeam()
    const result = (resultPayload) => ({ status: 'completed', resultPayload })
    const error = (pattern) => ({ status: 'failed', error: expect.stringMatching(pattern) })
    const cases = [
      [String.raw`printf '\357\273\277{"a":1}\r\n'`, result({ a: 1 })],
      [String.raw`printf '\357\273\277 one\r\ntwo\r\n\r\n'`, result(' one\ntwo')],
      ['true', result(null)],
      ['echo', result(null)],
      ['echo false > /dev/stdout', result(false)],
      ['echo 007', result('007')],
      [`echo '{"id":12345678901234567890}'`, result('{"id":12345678901234567890}')],
      ['sleep 600 & echo left', result('left')],
      [String.raw`printf '\377'`, error(/not UTF-8/)],
      ['yes | head -c 300000', error(new RegExp(`more than ${LIMITS.teamValueBytes} bytes`))],
      ['yes', error(new RegExp(`more than ${LIMITS.commandOutputBytes} bytes`))],
      ['echo 1; seq 100000 > /dev/stderr; exit 3', error(/^Exit status 3: [\d\n]+\n100000$/)],
      ['kill -9 $$', error(/^Ended by SIGKILL\.$/)],
    ]
    // The command reads only the start of its input, which is larger than a pipe.
    const tasks = await Promise.all(
      cases.map((_, index) =>
        cli.node.tasks.create('ci', { title: `case-${index}-`, input: 'x'.repeat(200_000) }),
      ),
    )
    const branches = cases.map(([script], index) => `*case-${index}-*) ${script};;`).join('\n')
    const worker = startWorker(
      cli,
      ['sh', '-c', `case "$(head -c 500)" in ${branches} esac`],
      '--concurrency',
      '4',
    )
    expect(await Promise.all(tasks.map((task) => ended(cli, task)))).toMatchObject(
      cases.map(([, outcome]) => outcome),
    )
    worker.kill('SIGINT')
    expect(await worker.status()).toBe(0)
    expect(
      worker
        .out()
        .map(({ id }) => id)
        .sort(),
    ).toEqual(tasks.map(({ id }) => id).sort())
    expect(worker.err()).toMatchObject([
      { warning: { message: expect.stringMatching(/kept as text.*rounded/) } },
    ])
  })

  it('fails at once, at no cost to any task, if the command cannot be started', async () => {
    const cli = await startSoloTeam()
    await Promise.all(range(5).map((index) => cli.node.tasks.create('ci', { title: `t${index}` })))
    const script = join(scratch(), 'script')
    writeFileSync(script, '#!/bin/sh\r\necho\r\n', { mode: 0o755 })
    for (const [command, message] of [
      [['no-such-program'], /no such executable/],
      [[script], /interpreter/],
      [[], /after --/],
    ]) {
      const worker = startWorker(cli, command, '--concurrency', '2')
      expect([await worker.status(), worker.err()]).toMatchObject([
        1,
        [{ error: { message: expect.stringMatching(message) } }],
      ])
    }
    expect(await cli.node.tasks.list()).toMatchObject(Array(5).fill({ status: 'open', attempts: [] }))
  })

  it('ends the command and its children when the task is cancelled, and when the node stops', async () => {
    const cli = await startSoloTeam()
    const [stubborn, other] = [endlessCommand({ stubborn: true }), endlessCommand()]
    const { id } = await cli.node.tasks.create('ci', { title: 'Cancelled' })
    const first = startWorker(cli, stubborn.words)
    const pids = await stubborn.pids()
    await cli.node.tasks.cancel(id)
    await expect.poll(first.out).toMatchObject([{ id, status: 'cancelled' }])
    await untilEnded(pids)
    first.kill('SIGTERM')
    expect([await first.status(), first.err()]).toEqual([0, []])

    await cli.node.tasks.create('ci', { title: 'Lost' })
    const second = startWorker(cli, other.words)
    const later = await other.pids()
    await cli.node.close()
    expect([await second.status(), second.err().at(-1).error.code]).toEqual([1, 'not_running'])
    await untilEnded(later)
  })

  it('finishes the task in hand at the first signal, and ends it at the second', async () => {
    const cli = await startSoloTeam()
    const [one, two] = await Promise.all(
      ['one', 'two'].map((title) => cli.node.tasks.create('ci', { title })),
    )
    const [first, second] = [endlessCommand(), endlessCommand()]
    const patient = startWorker(cli, first.words)
    const [, ...children] = await first.pids()
    patient.kill('SIGINT')
    await expect.poll(patient.err).toHaveLength(1)
    for (const pid of children) process.kill(pid)
    expect([await patient.status(), patient.out()]).toMatchObject([0, [{ id: one.id, status: 'completed' }]])

    const hasty = startWorker(cli, second.words)
    const pids = await second.pids()
    hasty.kill('SIGTERM')
    await expect.poll(hasty.err).toHaveLength(1)
    expect(pids.every(isRunning)).toBe(true)
    hasty.kill('SIGTERM')
    expect(await hasty.status()).toBe(1)
    await untilEnded(pids)
    expect(await ended(cli, two)).toMatchObject({ status: 'failed', error: 'Its worker was stopped.' })
  })

  it('leaves no command running when it is killed, and its task moves on', async () => {
    const cli = await startSoloTeam()
    const { id } = await cli.node.tasks.create('ci', { title: 'Build', maxAttempts: 2 })
    const command = endlessCommand()
    const worker = startWorker(cli, command.words, '--lease', '4s')
    const [shell, child, outsideGroup] = await command.pids()
    // Its answer to a signal shows that it has got past starting the command.
    worker.kill('SIGTERM')
    await expect.poll(worker.err).toHaveLength(1)
    worker.kill('SIGKILL')
    await untilEnded([shell, child]).finally(() => isRunning(outsideGroup) && process.kill(outsideGroup))
    expect(await cli.node.tasks.next('ci', WAIT)).toMatchObject({ id, generation: 2 })
  })

  it('works outside a team', async () => {
    const node = await startNode()
    const task = await node.tasks.create('ci', { title: 'Build' })
    startWorker(cliOn(node.home), ['echo', 'built'])
    expect(await ended({ node }, task)).toMatchObject({ resultPayload: 'built' })
  })
})

it('finishes 300 tasks with one result each, although their creator, who leads, is killed for good halfway', async () => {
  const network = await startDevnet({ size: 3, team: true, processes: true })
  const { leader } = await network.node(0).team.show()
  const doomed = Number(leader.at(-1))
  const survivors = network.nodes.filter((_, index) => index !== doomed)
  await Promise.all(
    range(300).map((input) => network.node(doomed).tasks.create('ci', { title: `t${input}`, input })),
  )

  // The tasks of the second half are held until the kill, so that it finds some claimed and some open.
  const runs = []
  let killed: Promise<void> | undefined
  async function handler({ input }) {
    if (runs.push(input) === 150) killed = network.kill(doomed)
    await killed
    return input * 2
  }
  const done = new AbortController()
  const workers = survivors.map((node) =>
    node.tasks.work('ci', handler, { concurrency: 4, signal: done.signal }),
  )
  for (const node of survivors)
    await expect.poll(() => node.tasks.stats(), { interval: 200 }).toMatchObject([{ completed: 300 }])
  done.abort()
  await Promise.all(workers)

  expect(runs.sort((a, b) => a - b)).toEqual(range(300))
  for (const node of survivors) {
    expect((await node.team.show()).leader).not.toBe(leader)
    expect((await node.tasks.list()).reverse()).toMatchObject(
      range(300).map((input) => ({ input, resultPayload: input * 2, attempts: [{ outcome: 'completed' }] })),
    )
  }
})
