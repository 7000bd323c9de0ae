import { connectTo } from '../control/client.js'
import type { Link } from '../control/link.js'
import { resolveHome } from '../core/home/paths.js'
import type { Rookery } from '../runtime/rookery.js'
import { Output } from './output.js'

interface GlobalOptions {
  home?: string
  json?: boolean
}

/** What every command is given. The options are read late, because they may come last on the line. */
export class Shell {
  readonly output: Output
  readonly #options: () => GlobalOptions

  constructor(options: () => GlobalOptions) {
    this.#options = options
    this.output = new Output(() => options().json === true)
  }

  get home(): string {
    return resolveHome(this.#options().home)
  }

  /** Connects to the home's running node for as long as `use` takes. */
  async withLink(use: (link: Link) => Promise<void>): Promise<void> {
    const link = await connectTo(this.home)
    try {
      await use(link)
    } finally {
      await link.close()
    }
  }

  /** The same, with the library's interface. */
  async withNode(use: (node: Rookery, link: Link) => Promise<void>): Promise<void> {
    const { nodeOver } = await import('../control/library.js')
    await this.withLink(async (link) => use(await nodeOver(link), link))
  }
}
