// The Python client, as pip installs it. ROOKERY_PYTHON names a Python that has pip and setuptools.
import { execFileSync } from 'node:child_process'
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { COMMAND, launch, ROOT, run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { read } from '../support/project.js'
import { startTeam } from '../support/real-teams.js'

const python = process.env.ROOKERY_PYTHON
const SOURCE = join(ROOT, 'clients/python')

describe.skipIf(!python)('the Python client', () => {
  let env = {}

  beforeAll(() => {
    const folder = mkdtempSync(join(tmpdir(), 'rookery-python-'))
    const [copy, installed] = [join(folder, 'copy'), join(folder, 'installed')]
    cpSync(SOURCE, copy, { recursive: true })
    const flags = ['--no-index', '--no-build-isolation', '--target', installed]
    execFileSync(python, ['-m', 'pip', 'install', ...flags, copy], { stdio: 'pipe' })
    expect(existsSync(join(installed, 'rookery/py.typed'))).toBe(true)
    env = { ...process.env, PYTHONPATH: installed, PYTHONDONTWRITEBYTECODE: '1', ROOKERY_COMMAND: COMMAND }
    return () => rmSync(folder, { recursive: true })
  })

  it.each(['test_threads', 'test_asyncio'])('passes %s against real nodes', async (module) => {
    const cwd = join(SOURCE, 'tests')
    const { stderr } = await run(python, ['-W', 'error', '-m', 'unittest', module], { cwd, env })
    expect(stderr).toMatch(/\nRan [1-9]\d* tests in .*\n\nOK\n$/)
  })

  it('refuses a line just where the server would', async () => {
    const source = 'from rookery._connection import MAX_LINE_BYTES; print(MAX_LINE_BYTES)'
    expect(Number((await run(python, ['-c', source], { env })).stdout)).toBe(LIMITS.toolRequestBytes)
  })

  it("runs its page's examples", async () => {
    const inTeam = { env: { ...env, ROOKERY_HOME: scratch() } }
    onTestFinished(() => execFileSync(COMMAND, ['down', '--team', 'demo'], inTeam))
    const outputs = []
    for (const [, example] of read('docs/python.md').matchAll(/```python\n(.*?)```/gs))
      outputs.push(await run(python, ['-c', example], inTeam))
    expect(outputs).toEqual([
      { stdout: '[4, 9, 16]\n', stderr: '', status: 0 },
      { stdout: 'I am editing the docs.\n', stderr: '', status: 0 },
    ])
  })

  it('ends its workers cleanly at "down --team", with threads and with asyncio', async () => {
    const inTeam = { env: { ...env, ROOKERY_HOME: scratch() } }
    const rookery = (...args) => run(COMMAND, [...args, '--team', 'acme', '--json'], inTeam)
    onTestFinished(async () => void (await rookery('down')))
    const [, readme] = /```python\n(.*?)```/s.exec(read('README.md'))
    const withAsyncio = `
import asyncio, rookery.aio
async def handler(task, context):
    return 1
async def main():
    async with await rookery.aio.connect(team="acme") as node:
        await node.tasks.work("jobs", handler, concurrency=4)
asyncio.run(main())`
    await rookery('up', '--detach')
    const workers = [readme, withAsyncio].map((source) => run(python, ['-c', source], inTeam))
    for (const queue of ['words', 'jobs']) {
      const { id } = JSON.parse((await rookery('task', 'create', queue, 'Job')).stdout)
      expect((await rookery('task', 'show', id, '--wait', '1m')).stdout).toContain('"completed"')
    }
    await rookery('down')
    expect(await Promise.all(workers)).toMatchObject(Array(2).fill({ stderr: '', status: 0 }))
  })

  it('shares a queue with a TypeScript worker', async () => {
    const [lead, other] = await startTeam(['lead', 'other'])
    const worker = `
import rookery, sys
node = rookery.connect(sys.argv[1])
def handler(task, context):
    node.kv.put("python", True)
    next(node.kv.watch("typescript", after=0))
    return ["python", task["input"]]
node.tasks.work("jobs", handler)`
    launch(python, ['-c', worker, other.home], { env })
    const stop = new AbortController()
    const handler = async ({ input }) => {
      await lead.kv.put('typescript', true)
      await lead.kv.watch('python', { after: 0 }).next()
      return ['typescript', input]
    }
    const working = lead.tasks.work('jobs', handler, { signal: stop.signal })

    const inputs = [...Array(40).keys()]
    const tasks = await Promise.all(inputs.map((input) => lead.tasks.create('jobs', { title: 'job', input })))
    const ended = await Promise.all(tasks.map(({ id }) => lead.tasks.show(id, { waitMs: 90_000 })))
    stop.abort()
    await working
    expect(ended.map(({ resultPayload, generation }) => [resultPayload[1], generation])).toEqual(
      inputs.map((n) => [n, 1]),
    )
    expect(new Set(ended.map(({ resultPayload }) => resultPayload[0]))).toEqual(
      new Set(['python', 'typescript']),
    )
  })
})
