// The service of `rookery mcp --team`: a few tools for coding agents, on a node of this client's own.
import type { CallToolResult, Tool as Declaration } from '@modelcontextprotocol/sdk/types.js'
import type { Link } from '../../control/link.js'
import { messageOf } from '../../protocol/errors.js'
import { LocalAgent } from '../../runtime/local-team/agent.js'
import type { McpOptions } from '../options.js'
import type { Client, Service } from '../server.js'
import { Toolbox } from '../toolbox.js'
import { watch } from '../watching.js'
import { lossLine, News } from './news.js'
import { Project } from './project.js'
import { remedyFor } from './remedies.js'
import type { TeamContext } from './tool.js'
import { noteTools } from './tools/notes.js'
import { pathTools } from './tools/paths.js'
import { pollTools } from './tools/polls.js'
import { readingTools } from './tools/reading.js'
import { statusTools } from './tools/status.js'
import { talkingTools } from './tools/talking.js'
import { taskTools } from './tools/tasks.js'

const TOOLS = {
  ...statusTools,
  ...talkingTools,
  ...readingTools,
  ...taskTools,
  ...pathTools,
  ...noteTools,
  ...pollTools,
}

export class TeamService implements Service {
  /** A team that cannot be entered does not end the server. Each call tries again, and tells the model why it failed. */
  readonly started: Promise<unknown>
  readonly #agent: LocalAgent
  readonly #toolbox: Toolbox
  readonly #news = new News()
  readonly #closing = new AbortController()
  /** What was unread when the client was last woken, or found not to need it. */
  #told = new Set<unknown>()

  constructor(options: McpOptions, client: Client) {
    const entry = options.team as NonNullable<McpOptions['team']>
    const context: TeamContext = {
      news: this.#news,
      noteVersions: new Map(),
      project: async () => (entry.project ? new Project(entry.project) : Project.among(await client.roots())),
    }
    this.#agent = new LocalAgent(entry, options.node)
    this.#toolbox = new Toolbox(this.#agent, options, { tools: TOOLS, context, remedyFor })
    this.started = this.#toolbox
      .start()
      .catch((error) => this.#closing.signal.aborted || options.node.onWarning?.(messageOf(error)))
    if (options.wake) void watch(this.#agent, (link) => this.#wakeIfNews(link, client), this.#closing.signal)
  }

  async list(): Promise<Declaration[]> {
    return this.#toolbox.declarations
  }

  async call(name: string, given: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    await this.#ifAttached((link) => this.#news.commit(link))
    const result = await this.#toolbox.call(name, given, signal)
    const ending = await this.#ifAttached((link) => this.#ending(link, signal))
    if (!ending) return result
    const [first] = result.content
    // The text of a structured result is JSON, and has to stay so.
    const isPlain = first?.type === 'text' && !result.structuredContent
    const text = isPlain ? `${first.text}\n${ending}` : ending
    return { ...result, content: [...(isPlain ? [] : result.content), { type: 'text', text }] }
  }

  close(): Promise<void> {
    this.#closing.abort()
    return this.#toolbox.close()
  }

  /** For what is done around a call, and must neither delay nor fail it. */
  async #ifAttached<Result>(use: (link: Link) => Promise<Result>): Promise<Result | undefined> {
    const { current } = this.#agent
    return current && use(current).catch(() => undefined)
  }

  /** The last lines of every result. */
  async #ending(link: Link, signal: AbortSignal): Promise<string> {
    const { holds } = this.#toolbox
    const { items, hasMore } = await this.#news.unread(link, holds)
    signal.throwIfAborted()
    const count = `${items.length}${hasMore ? '+' : ''}`
    const advice = count === '0' ? '' : ' (team_wait_for_news)'
    return [...holds.losses.splice(0).map(lossLine), `Unread: ${count}${advice}`].join('\n')
  }

  /** A push may go unheard, so it marks nothing as read. It goes straight into a model's context, so it holds nothing that a peer wrote. */
  async #wakeIfNews(link: Link, client: Client): Promise<void> {
    const { holds } = this.#toolbox
    const { items } = await this.#news.unread(link, holds)
    const unread = new Set([...items.map(({ key }) => key), ...holds.losses])
    const hasNews = [...unread].some((each) => !this.#told.has(each))
    this.#told = unread
    if (hasNews)
      client.wake(`Unread in your Rookery team: ${unread.size}. Call team_wait_for_news.`, unread.size)
  }
}
