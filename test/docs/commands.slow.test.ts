// Runs the shell blocks of the pages that a newcomer follows, as they are written.
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { launch, ROOT, run } from '../support/cli.js'
import { BASH, blocksOf, outputOf, SYSTEM_PATH, untilPrinted, userAt } from '../support/docs.js'
import { scratch } from '../support/fixtures.js'
import { idIn, machine } from '../support/mcp-team.js'

const python = process.env.ROOKERY_PYTHON
const MACHINE = /^# On the (first|second) machine(, in a terminal of its own)?\n/
const ISOLATED = ['--user', '--map-root-user', '--net', '--mount', '--pid', '--fork', '--kill-child']
const canIsolate =
  spawnSync('unshare', [...ISOLATED, 'nft', 'add', 'table', 'ip', 't'], { env: { PATH: SYSTEM_PATH } })
    .status === 0

/** Two machines on a local network with no way out. The kernel ends their processes when the test ends. */
async function twoMachines() {
  const network = `
    import { buildInternet, House } from './scripts/nat/internet.ts'
    buildInternet()
    const house = new House(1, { ports: 'kept' })
    house.addMachine('first')
    house.addMachine('second')`
  // The shell stays as the first process, since that one has to reap the nodes.
  const script = '"$0" --import tsx --input-type=module -e "$1" && echo ready && cat; exit'
  const holder = launch(
    'unshare',
    [...ISOLATED, '--mount-proc', 'bash', '-c', script, process.execPath, network],
    { cwd: ROOT, env: { PATH: SYSTEM_PATH } },
  )
  await untilPrinted(holder, 'ready')
  const enter = ['--target', `${holder.pid}`, '--user', '--mount', '--net', '--preserve-credentials']
  enter.push(`--pid=/proc/${holder.pid}/ns/pid_for_children`)
  const users = { first: userAt(scratch()), second: userAt(scratch()) }
  return (name, block) =>
    run('nsenter', [...enter, 'ip', 'netns', 'exec', name, 'bash', ...BASH, `cd\n${block}`], users[name])
}

/** Runs each block on the machine that its first line names. A block in a terminal of its own is not waited for. */
async function follow(blocks) {
  const runOn = await twoMachines()
  let printed = ''
  const workers = []
  for (const written of blocks) {
    const [, name, inBackground] = MACHINE.exec(written)
    // The reader fills these in from what an earlier command has printed.
    const block = written.replace(
      /(rookery1|task_)…/,
      (_, start) => new RegExp(`${start}\\w+`).exec(printed)[0],
    )
    if (inBackground) workers.push(runOn(name, block))
    else printed += (await outputOf(runOn(name, block))).replace(/^/gm, `${name}: `).concat('\n')
  }
  return { printed, workers }
}

it.skipIf(!canIsolate)('joins two machines, as the README says', async () => {
  const { printed } = await follow(blocksOf('README.md').filter((block) => MACHINE.test(block)))
  expect(printed).toMatch(/^second: .*delivered/im)
})

it.skipIf(!canIsolate)('leads from nothing to a team on two machines, as the tutorial says', async () => {
  const { printed, workers } = await follow(blocksOf('docs/tutorial.md'))
  for (const line of [
    /^second: alice .* online/m,
    /^second: .*Welcome, @bob/m,
    /^first: .*Glad to be here/m,
    /^second: value +"staging"$/m,
    /^first: result +3$/m,
    /^second: Only I am deploying\.$/m,
    /^second: .*You were away/m,
    /^first: seats +alice \(none to spare\)$/m,
  ])
    expect(printed).toMatch(line)
  expect((await workers[0]).stdout).toMatch(/completed +Count a greeting +3/)
})

it.skipIf(!canIsolate)('runs the opening example of docs/teams.md', async () => {
  const [create, invite, enter] = blocksOf('docs/teams.md')[0].split('\n')
  const { printed } = await follow([
    `# On the first machine\n${create}\n${invite}`,
    `# On the second machine\n${enter}\nrookery agents`,
  ])
  for (const name of ['lead', 'bob']) expect(printed).toMatch(new RegExp(`^second: ${name} `, 'm'))
})

it.skipIf(!python)('brings up a Python worker and two MCP clients, as the README says', async () => {
  // The first block installs Rookery and runs these tests. `test/platform/install.slow.test.ts` tests the installation.
  const [, configure, startWorker, giveTask, stop, ...others] = blocksOf('README.md')
  expect(others.filter((block) => !MACHINE.test(block))).toEqual([])
  const { home, enter, owner } = machine()
  const user = userAt(home)
  const shell = (block) => outputOf(run('bash', [...BASH, block], user))
  expect(JSON.parse(await shell(configure)).mcpServers.rookery.args).toEqual(['mcp', '--team', 'acme'])

  writeFileSync(join(home, 'worker.py'), blocksOf('README.md', 'python')[0])
  // pip is to ask no registry, so it builds with the setuptools of the Python that the tests were given.
  const where = await outputOf(run(python, ['-c', 'import setuptools; print(setuptools.__path__[0])']))
  const offline = { PIP_NO_INDEX: '1', PIP_NO_BUILD_ISOLATION: '0', PYTHONPATH: dirname(where.trim()) }
  const env = { ...user.env, ...offline, PATH: `${dirname(python)}:${user.env.PATH}` }
  const worker = launch('bash', [...BASH, startWorker], { cwd: home, env, detached: true })
  onTestFinished(() => void spawnSync('kill', ['-KILL', '--', `-${worker.pid}`]))
  await untilPrinted(worker, 'Waiting for tasks.')

  const [ann, ben] = [await enter('ann'), await enter('ben')]
  // A member shows as online once its link is up, which can be just after it has joined.
  await expect.poll(() => owner('agents', '--online')).toHaveLength(4)
  const printed = await shell(giveTask)
  expect(printed).toMatch(/completed/)
  for (const name of ['counter', 'ann', 'ben']) expect(printed).toMatch(new RegExp(`^${name} .* online`, 'm'))
  expect(printed).toContain('http://127.0.0.1:')
  const id = idIn(await ann('add_task', { title: 'One two three', queue: 'words' }))
  await ann.hears(new RegExp(`${id}.*completed`))
  expect(await ben('read', { id })).toMatch(/result\b.*\b3\b/i)
  expect(await shell(stop)).toContain('Stopped')
})
