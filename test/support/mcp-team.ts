// MCP clients that are given only `--team`, on a machine of their own.
import { spawnSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { Client as Client2 } from '@modelcontextprotocol/client'
import { StdioClientTransport as Transport2 } from '@modelcontextprotocol/client/stdio'
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport as Transport1 } from '@modelcontextprotocol/sdk/client/stdio.js'
import { expect, onTestFinished } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { COMMAND, jsonLines, run } from './cli.js'
import { scratch } from './fixtures.js'

const SDKS = {
  '1.x': (info, options) => [new Client1(info, options), Transport1],
  '2.x': (info, options) => [
    new Client2(info, { ...options, versionNegotiation: { mode: 'auto' } }),
    Transport2,
  ],
}

export function machine() {
  const home = scratch()
  const project = join(home, 'project')
  mkdirSync(join(project, '.git'), { recursive: true })
  const env = { HOME: home, PATH: process.env.PATH }
  onTestFinished(() => void spawnSync(process.execPath, [COMMAND, 'down', '--team', 'acme'], { env }))

  const cli = (...args) => run(process.execPath, [COMMAND, ...args], { env, cwd: project })
  /** A command of the team's owner. */
  async function owner(...args) {
    const { stdout, stderr } = await cli('--team', 'acme', '--json', ...args)
    const error = jsonLines(stderr).find((line) => line.error)?.error
    if (error) throw new Error(`${error.code}: ${error.message}`)
    return jsonLines(stdout)
  }

  async function connect(flags = [], { sdk = '1.x', cwd = project, prepare = () => {}, capabilities } = {}) {
    const [client, Transport] = SDKS[sdk]({ name: 'test', version: '0' }, { capabilities })
    const args = [COMMAND, 'mcp', '--team', 'acme', ...flags]
    const transport = new Transport({ command: process.execPath, args, env, cwd, stderr: 'ignore' })
    const pushes = []
    client.fallbackNotificationHandler = async (notification) => void pushes.push(notification)
    prepare(client)
    onTestFinished(() => client.close())
    await client.connect(transport)

    /** The text of a tool's result. A refusal rejects with its text. */
    async function call(name, input = {}) {
      const { isError, content } = await client.callTool({ name: `team_${name}`, arguments: input })
      const [{ text }] = content
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(LIMITS.toolResultBytes)
      if (isError) throw new Error(text)
      return text
    }
    /** Reads the news until a line matches. */
    async function hears(pattern) {
      for (;;) {
        const line = (await call('wait_for_news')).split('\n').find((each) => pattern.test(each))
        if (line) return line
      }
    }
    const kill = () => process.kill(transport.pid, 'SIGKILL')
    return Object.assign(call, { client, pushes, hears, kill, close: () => client.close() })
  }

  /** Resolves once the client is in the team. */
  async function enter(name, flags = [], options = {}) {
    const call = await connect([...(name ? ['--as', name] : []), ...flags], options)
    return Object.assign(call, { handle: /You are @(\S+)/.exec(await call('status'))[1] })
  }

  return { home, project, cli, owner, connect, enter }
}

export const idIn = (text) => /(?:task|poll|mail)_\w+|\w+\/[0-9a-f]{8}/.exec(text)[0]
