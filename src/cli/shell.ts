import { connectTo } from '../control/client.js'
import type { Link } from '../control/link.js'
import { resolveHome } from '../core/home/paths.js'
import type { InputOf, OperationName, ResultOf } from '../node/operations.js'
import type { Rookery } from '../runtime/rookery.js'
import { names } from './names.js'
import { Output } from './output.js'
import type { Text } from './terminal.js'

interface GlobalOptions {
  home?: string
  json?: boolean
}

type View<Name extends OperationName> = (result: ResultOf<Name>) => Text[]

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

  /** Calls one operation and prints its result: as JSON under `--json`, and otherwise as `view` words it. */
  show<Name extends OperationName>(name: Name, input: InputOf<Name>, view: View<Name>): Promise<void> {
    return this.withLink(async (link) => {
      const result = await link.call(name, input)
      await this.output.show(result, () => view(result))
    })
  }

  /** The same for an operation that gives an array. Under `--json`, each item gets a line. */
  list<Name extends OperationName>(name: Name, input: InputOf<Name>, view: View<Name>): Promise<void> {
    return this.withLink(async (link) => {
      const items = await link.call(name, input)
      await this.output.list(items as unknown[], () => view(items))
    })
  }

  /** Connects to the home's running node for as long as `use` takes. */
  async withLink(use: (link: Link) => Promise<void>): Promise<void> {
    const link = await connectTo(this.home)
    try {
      await names.follow(link)
      await use(link)
    } finally {
      await link.close()
    }
  }

  /** The same, with the library's interface. */
  async withNode(use: (node: Rookery, link: Link) => Promise<void>): Promise<void> {
    const { nodeOver } = await import('../control/library.js')
    await this.withLink(async (link) =>
      use(await nodeOver(link, (message) => this.output.warn(message)), link),
    )
  }
}
