import { createInterface } from 'node:readline'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { expect, onTestFinished } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { COMMAND, cliOn } from './cli.js'

/** The SDK's client on the built command. It holds every result to the tool's schema and to the cap. */
export async function startClient(args, env) {
  const client = new Client({ name: 'test', version: '0' })
  const strays = []
  client.onerror = (error) => strays.push(error.message)
  onTestFinished(async () => {
    await client.close()
    expect(strays).toEqual([])
  })
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [COMMAND, ...args], env, stderr: 'ignore' }),
  )
  const { tools } = await client.listTools()

  async function call(name, input = {}, options = {}) {
    const request = { name, arguments: input }
    const { isError, content, structuredContent } = await client.callTool(request, undefined, options)
    if (isError) throw new Error(content[0].text)
    expect(JSON.parse(content[0].text)).toEqual(structuredContent)
    expect(Buffer.byteLength(content[0].text)).toBeLessThanOrEqual(LIMITS.toolResultBytes)
    return structuredContent
  }

  // Only a call of a tool waits for the node to start.
  await call('list_channels')

  let cursor: string | undefined
  /** Waits until `pick` finds something among the news. */
  async function until(pick) {
    for (;;) {
      const news = await call('wait_for_news', { cursor })
      cursor = news.cursor
      const found = pick(news)
      if (found) return found
    }
  }

  const untilItem = async (kind, test = () => true) =>
    until(({ items }) => items.find((item) => item.kind === kind && test(item)))
  return Object.assign(call, { tools, until, untilItem, close: () => client.close() })
}

export const clientOn = (home, ...flags) => startClient(['mcp', '--home', home, ...flags])

/** Writes requests as text, so that they can hold what the SDK's client would never send. */
export function rawClientOn(home, ...flags) {
  const child = cliOn(home).launch('mcp', ...flags)
  const waiting = new Map()
  const notifications = []
  createInterface(child.stdout).on('line', (line) => {
    const answer = JSON.parse(line)
    if ('id' in answer) waiting.get(answer.id)(answer)
    else notifications.push(answer)
  })
  function send(id, line, encoding = 'utf8') {
    child.stdin.write(`${line}\n`, encoding)
    return new Promise((resolve) => waiting.set(id, resolve))
  }
  function ask(method, params, encoding?) {
    const id = waiting.size
    return send(id, `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}`, encoding)
  }
  return { child, send, ask, notifications }
}
