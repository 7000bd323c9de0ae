// How soon `rookery mcp --team` greets its client, and how soon its first tool answers.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { type Figure, median, now, repeated, timed } from './figures.js'
import { COMMAND } from './history.js'
import { inScratch } from './stage.js'

const STARTS = 11

/** The times of the two answers, from the start of the process. */
async function visit(env: NodeJS.ProcessEnv): Promise<{ greeted: number; ready: number }> {
  const startedAt = now()
  const server = spawn(process.execPath, [COMMAND, 'mcp', '--team', 'bench'], {
    env,
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  const lines = createInterface(server.stdout)
  async function ask(method: string, params: object): Promise<number> {
    server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: method, method, params })}\n`)
    const [line] = await once(lines, 'line')
    const { result } = JSON.parse(line)
    if (!result || result.isError) throw new Error(line)
    return now() - startedAt
  }
  try {
    const greeted = await ask('initialize', { protocolVersion: '2025-11-25', capabilities: {} })
    return { greeted, ready: await ask('tools/call', { name: 'team_status' }) }
  } finally {
    server.stdin.end()
    await once(server, 'close')
  }
}

export function mcp(): Promise<Figure[]> {
  return inScratch(async (folder) => {
    const env = { HOME: folder }
    const run = (...args: string[]): unknown => execFileSync(process.execPath, args, { env })
    const runs = await repeated(
      async () => ({ ...(await visit(env)), bare: await timed(() => run('-e', '0')) }),
      STARTS,
    ).finally(() => run(COMMAND, 'down', '--team', 'bench'))
    const medianOf = (name: keyof (typeof runs)[number]): number => median(runs.map((each) => each[name]))
    const against = { unit: 'ms', against: '`node -e 0`', baseline: medianOf('bare') }
    return [
      {
        ...against,
        measure: '`mcp --team` answering `initialize`',
        value: medianOf('greeted'),
        target: { atMost: 10 },
      },
      { ...against, measure: "Its first tool's answer, once the team exists", value: medianOf('ready') },
    ]
  })
}
