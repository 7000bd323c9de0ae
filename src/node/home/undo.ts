// Takes back what starting a node did to a home: the settings that it remembered, and the home itself if it was new.
import { existsSync } from 'node:fs'
import { rm, rmdir } from 'node:fs/promises'
import { dirname } from 'node:path'
import { pathIn } from '../../core/home/paths.js'
import { readIfPresent, replaceFile } from '../../store/durable-file.js'

/** What a start makes. Nothing else in the folder is ever removed. */
const MADE = ['key', 'prekeys', 'store', 'run', 'log'] as const

export class HomeUndo {
  readonly #home: string
  readonly #config: Buffer | undefined
  readonly #wasInTeam: boolean
  readonly #missing: (typeof MADE)[number][]
  /** The home and those above it that do not exist yet, the deepest first. */
  readonly #newFolders: string[] = []

  private constructor(home: string, config: Buffer | undefined) {
    this.#home = home
    this.#config = config
    this.#wasInTeam = existsSync(pathIn(home, 'team'))
    this.#missing = MADE.filter((name) => !existsSync(pathIn(home, name)))
    for (let folder = home; !existsSync(folder) && folder !== dirname(folder); folder = dirname(folder))
      this.#newFolders.push(folder)
  }

  static async before(home: string): Promise<HomeUndo> {
    return new HomeUndo(home, await readIfPresent(pathIn(home, 'config')))
  }

  /** It had no key, no store and no settings. */
  get isNewHome(): boolean {
    return this.#missing.includes('key') && this.#missing.includes('store') && !this.#config
  }

  /** Call it once the node has stopped. A home that has entered a team meanwhile is left alone. */
  async run({ keepsKey }: { keepsKey: boolean }): Promise<void> {
    const home = this.#home
    if (!this.#wasInTeam && existsSync(pathIn(home, 'team'))) return
    const config = pathIn(home, 'config')
    await (this.#config ? replaceFile(config, this.#config) : rm(config, { force: true }))
    if (keepsKey || !this.#missing.includes('key')) return
    for (const name of this.#missing) await rm(pathIn(home, name), { recursive: true, force: true })
    // A folder that holds anything else stays.
    for (const folder of this.#newFolders) await rmdir(folder).catch(() => {})
  }
}
