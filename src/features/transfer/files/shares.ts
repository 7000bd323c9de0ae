// Who may get which file. A share points at the owner's file, or at a copy that the node keeps in its home.
import { createReadStream, existsSync } from 'node:fs'
import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Mutex } from '../../../core/async/mutex.js'
import { env } from '../../../core/env.js'
import { pathIn } from '../../../core/home/paths.js'
import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { onlyMatch } from '../../../protocol/prefix.js'
import { flushFolder } from '../../../store/durable-file.js'
import type { Records } from '../../../store/records.js'
import type { Store } from '../../../store/store.js'
import { LocalFile, measure } from './local-file.js'
import type { FileInfo, FileShare, Watch } from './reports.js'

export interface Share extends Omit<FileShare, 'path'> {
  id: string
  /** The owner's file, as it was when it was shared. Null for the node's copy. */
  original: { path: string; stamp: string } | null
}

/** Whom a file is shared with, and on what terms. */
export type ShareTerms = Pick<Share, 'id' | 'to' | 'mailId' | 'expiresAt'>

export class Shares {
  readonly #home: string
  readonly #folder: string
  readonly #store: Store
  readonly #records: Records<Share>
  readonly #shares = new Map<string, Share>()
  /** Keeps a new copy from being removed as unused before its share is stored. */
  readonly #changing = new Mutex()

  constructor(home: string, store: Store) {
    this.#home = home
    this.#folder = pathIn(home, 'copies')
    this.#store = store
    this.#records = store.records('shares')
  }

  /** Also removes whatever a crash left among the copies. */
  async load(): Promise<void> {
    const shares = (await this.#records.all()).sort((a, b) => a.sharedAt - b.sharedAt)
    for (const share of shares) this.#shares.set(share.id, share)
    if (!existsSync(this.#folder)) return
    await this.#removeUnshared((await readdir(this.#folder)).map((name) => join(this.#folder, name)))
  }

  all(): Share[] {
    return [...this.#shares.values()]
  }

  get(id: string): Share | undefined {
    return this.#shares.get(id)
  }

  pathOf({ digest, original }: Pick<Share, 'digest' | 'original'>): string {
    return original?.path ?? join(this.#folder, digest.replace(':', '-'))
  }

  describe(share: Share): FileShare {
    const { id, original, ...described } = share
    return { ...described, path: this.pathOf(share) }
  }

  /** Sharing the same bytes with an agent again replaces its share. */
  async share(path: string, dids: string[], keepsCopy: boolean, watch: Watch): Promise<FileInfo> {
    const termsFor = (digest: string): ShareTerms[] =>
      dids.map((to) => ({ id: `${digest} ${to}`, to, mailId: null, expiresAt: null }))
    if (keepsCopy) {
      const draft = await this.draft(path, watch)
      return this.keep(draft, termsFor(draft.digest)).finally(() => this.discard(draft))
    }
    const { digest, size, stamp } = await measure(path, watch)
    await this.#changing.run(() => this.#add({ digest, size, original: { path, stamp } }, termsFor(digest)))
    return { digest, size, path }
  }

  /** Copies a file, or bytes, into the home. The caller then has it kept or discarded. */
  async draft(source: string | Uint8Array, watch: Watch): Promise<FileInfo> {
    const path = join(this.#folder, `${env.randomUUID()}.tmp`)
    const write = (data: Parameters<typeof writeFile>[1]): Promise<void> =>
      writeFile(path, data, { mode: 0o600, flush: true, signal: watch.signal })
    if (await mkdir(this.#folder, { recursive: true, mode: 0o700 })) await flushFolder(this.#home)
    try {
      if (typeof source !== 'string') await write(source)
      else
        await LocalFile.with(source, () =>
          write(createReadStream(source, { highWaterMark: LIMITS.filePieceBytes })),
        )
      const { digest, size } = await measure(path, watch)
      return { digest, size, path }
    } catch (error) {
      await this.discard({ path })
      watch.signal.throwIfAborted()
      throw error
    }
  }

  keep({ digest, size, path: draft }: FileInfo, terms: ShareTerms[]): Promise<FileInfo> {
    return this.#changing.run(async () => {
      const file = { digest, size, original: null }
      const path = this.pathOf(file)
      await rename(draft, path)
      await flushFolder(this.#folder)
      await this.#add(file, terms).finally(() => this.#removeUnshared([path]))
      return { digest, size, path }
    })
  }

  discard({ path }: Pick<FileInfo, 'path'>): Promise<void> {
    return rm(path, { force: true })
  }

  /**
   * Withdraws a file from one agent, or from all. `start` is its digest, or a unique prefix of that.
   * @throws {RookeryError} `not_found` or `ambiguous_id`.
   */
  async unshare(start: string, to: string | undefined): Promise<FileShare[]> {
    const matches = this.all().filter((each) => each.digest.startsWith(start) && each.to === (to ?? each.to))
    onlyMatch(
      [...new Set(matches.map(({ digest }) => digest))],
      to ? `file shared with ${to}` : 'shared file',
      start,
    )
    await this.withdraw(matches)
    return matches.map((share) => this.describe(share))
  }

  withdraw(shares: Share[]): Promise<void> {
    return this.#changing.run(async () => {
      if (shares.length === 0) return
      await this.#store.commit(shares.map(({ id }) => this.#records.deleting(id)))
      for (const { id } of shares) this.#shares.delete(id)
      await this.#removeUnshared(this.#copiesOf(shares))
    })
  }

  async #add(file: Pick<Share, 'digest' | 'size' | 'original'>, terms: ShareTerms[]): Promise<void> {
    const replaced = terms.flatMap(({ id }) => this.#shares.get(id) ?? [])
    if (this.#shares.size + terms.length - replaced.length > LIMITS.fileShares) {
      throw new RookeryError(
        'limit_exceeded',
        `A node has ${LIMITS.fileShares} shares at most. Withdraw some with "rookery file unshare".`,
      )
    }
    const shares = terms.map((each): Share => ({ ...file, ...each, sharedAt: env.now() }))
    await this.#store.commit(shares.map((share) => this.#records.putting(share.id, share)))
    for (const share of shares) this.#shares.set(share.id, share)
    await this.#removeUnshared(this.#copiesOf(replaced))
  }

  #copiesOf(shares: Share[]): string[] {
    return shares.filter(({ original }) => !original).map((share) => this.pathOf(share))
  }

  async #removeUnshared(copies: string[]): Promise<void> {
    const shared = new Set(this.all().map((share) => this.pathOf(share)))
    for (const path of copies) if (!shared.has(path)) await rm(path, { recursive: true, force: true })
  }
}
