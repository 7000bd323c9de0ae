// The service of `rookery mcp` on a home: every set of tools, on that home's node.
import type { CallToolResult, Tool as Declaration } from '@modelcontextprotocol/sdk/types.js'
import type { Link } from '../control/link.js'
import { unlessLate } from '../core/async/deadline.js'
import { NodeConnection } from '../runtime/node-connection.js'
import type { McpOptions } from './options.js'
import type { Client, Service } from './server.js'
import { Toolbox } from './toolbox.js'
import { watch } from './watching.js'

/** How long the list of tools waits for the node, so that a running one is ready when the client is. */
const LISTING_WAIT_MS = 500

export class HomeService implements Service {
  readonly started: Promise<unknown>
  readonly #toolbox: Toolbox
  readonly #closing = new AbortController()
  /** The cursor of the last inbox item that the client was woken for. */
  #toldUpTo = 0

  constructor(options: McpOptions, client: Client) {
    const connection = new NodeConnection(options.home, options.node)
    this.#toolbox = new Toolbox(connection, options)
    this.started = this.#toolbox.start()
    if (options.wake) void watch(connection, (link) => this.#wakeIfNews(link, client), this.#closing.signal)
  }

  async list(): Promise<Declaration[]> {
    await unlessLate(
      this.started.catch(() => {}),
      LISTING_WAIT_MS,
    )
    return this.#toolbox.declarations
  }

  call(name: string, given: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    return this.#toolbox.call(name, given, signal)
  }

  close(): Promise<void> {
    this.#closing.abort()
    return this.#toolbox.close()
  }

  async #wakeIfNews(link: Link, client: Client): Promise<void> {
    let count = 0
    for (let more = true; more; ) {
      const page = await link.call('inbox.read', { after: this.#toldUpTo })
      count += page.items.length
      this.#toldUpTo = page.cursor
      more = page.more
    }
    if (count > 0) client.wake(`New in your Rookery inbox: ${count}. Call wait_for_news.`, count)
  }
}
