// Runs the calls of one client: it checks the arguments, keeps to the budget, and words a failure.
import { setTimeout as delay } from 'node:timers/promises'
import type { CallToolResult, Tool as Declaration } from '@modelcontextprotocol/sdk/types.js'
import { RPC_ERRORS } from '../control/json-rpc.js'
import { codeOf, type ErrorCode, reportOf } from '../protocol/errors.js'
import { didYouMean } from '../protocol/near-names.js'
import type { Connection } from '../runtime/node-connection.js'
import { isIdempotent, type OfferedTool, offer } from './declaration.js'
import { failure } from './failure.js'
import { Holds } from './holds.js'
import { UNTRUSTED_NOTE } from './instructions.js'
import type { McpOptions, ToolSet } from './options.js'
import { names } from './shapes.js'
import type { Call, Session, Tool } from './tool.js'
import { channelTools } from './tools/channels.js'
import { dmTools } from './tools/dms.js'
import { fileTools } from './tools/files.js'
import { groupTools } from './tools/groups.js'
import { inboxTools } from './tools/inbox.js'
import { mailTools } from './tools/mail.js'
import { nodeTools } from './tools/node.js'
import { pollTools } from './tools/polls.js'
import { DEFAULT_CHANNEL, taskTools } from './tools/tasks.js'

const TOOLS_OF_SET: Record<ToolSet, Record<string, Tool>> = {
  node: nodeTools,
  channels: channelTools,
  inbox: inboxTools,
  mail: mailTools,
  groups: groupTools,
  files: fileTools,
  polls: pollTools,
  tasks: taskTools,
  dms: dmTools,
}

/** How long a stopping node gets to go away before a call is tried on its successor. */
const RETRY_MS = 1000
const INVALID_PARAMS = `MCP error ${RPC_ERRORS.invalidParams}` as const

/** Tools that come before those of the sets, with what they need beyond a `Call`. */
export interface OwnTools {
  tools: Record<string, Tool>
  context: object
  remedyFor(code: ErrorCode, tool: string): string
}

export class Toolbox {
  readonly holds: Holds
  readonly #connection: Connection
  readonly #options: McpOptions
  readonly #own: OwnTools | undefined
  readonly #offered = new Map<string, OfferedTool>()
  #session: Promise<Session> | undefined

  constructor(connection: Connection, options: McpOptions, own?: OwnTools) {
    this.#connection = connection
    this.#options = options
    this.#own = own
    this.holds = new Holds(connection)
    for (const tools of [own?.tools ?? {}, ...options.toolSets.map((set) => TOOLS_OF_SET[set])]) {
      for (const [name, tool] of Object.entries(tools))
        if (!options.readOnly || tool.effect === 'reads') this.#offered.set(name, offer(name, tool))
    }
  }

  get declarations(): Declaration[] {
    return [...this.#offered.values()].map(({ declaration }) => declaration)
  }

  /** Starts the node if need be. Whatever its channels hold by then counts as seen. */
  async start(): Promise<Session> {
    this.#session ??= this.#newSession()
    return this.#session.catch((error) => {
      this.#session = undefined
      throw error
    })
  }

  async call(name: string, given: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    const startedAt = Date.now()
    const offered = this.#offered.get(name)
    if (!offered)
      return failure(INVALID_PARAMS, `Tool ${name} not found.`, didYouMean(name, this.#offered.keys()))
    const parsed = offered.parse(given)
    if ('problem' in parsed) return failure(INVALID_PARAMS, parsed.problem)
    const [{ tool }, { input }] = [offered, parsed]
    const attempt = async (): Promise<object | string> => {
      const session = await this.start()
      return run(tool, input, {
        ...this.#own?.context,
        ...session,
        link: await this.#connection.link(),
        signal,
        startedAt,
      })
    }
    try {
      const result = await attempt().catch(async (error) => {
        // The node was another client's, which has left. The first attempt may have taken effect.
        if (codeOf(error) !== 'not_running' || !isIdempotent(tool.effect)) throw error
        await delay(RETRY_MS, undefined, { signal })
        return attempt()
      })
      return resultOf(result)
    } catch (error) {
      const { code, message } = reportOf(error)
      return failure(
        code,
        message,
        this.#own?.tools[name] ? this.#own.remedyFor(code, name) : remedyFor(code, input),
      )
    }
  }

  async close(): Promise<void> {
    await this.holds.close()
    await this.#connection.close()
  }

  async #newSession(): Promise<Session> {
    const link = await this.#connection.link()
    const seen = new Map<string, number>()
    for (const { name } of await link.call('channels.list', { all: true }))
      seen.set(name, await link.call('channels.tip', { channel: name }))
    const { home } = await link.call('status', {})
    return { home, sendLimits: this.#options.sendLimits, holds: this.holds, seen }
  }
}

function resultOf(result: object | string): CallToolResult {
  if (typeof result === 'string') return { content: [{ type: 'text', text: result }] }
  const structuredContent = {
    ...(JSON.stringify(result).includes('"untrusted":') && { note: UNTRUSTED_NOTE }),
    ...result,
  }
  return { structuredContent, content: [{ type: 'text', text: JSON.stringify(structuredContent) }] }
}

/** The node's own errors name no tool. */
function remedyFor(code: ErrorCode, input: Record<string, unknown>): string {
  if (code === 'unknown_channel') return ' Call join_channel.'
  if (code !== 'not_found') return ''
  const remedy = ' If list_channels lacks its channel, call join_channel and try again.'
  if ('taskId' in input)
    return `${remedy} Tasks are in "${DEFAULT_CHANNEL}" by default. A team's tasks need no channel, and list_tasks shows them.`
  return 'channel' in input ? remedy : ''
}

async function run(tool: Tool, input: Record<string, unknown>, call: Call): Promise<object | string> {
  await names.follow(call.link)
  if (tool.effect !== 'sends' || tool.isFree?.(input)) return tool.run(input, call)
  const spentAt = await call.link.call('budget.spend', call.sendLimits)
  try {
    return await tool.run(input, call)
  } catch (error) {
    if (!call.signal.aborted) await call.link.call('budget.refund', { spentAt })
    throw error
  }
}
