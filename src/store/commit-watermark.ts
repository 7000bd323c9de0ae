// LevelDB takes a journal that ends early for one that was cut off by a crash, and says nothing. So
// each commit has a number, and a file beside the journal learns it once the commit is on disk. The
// file needs no flush: it may fall behind the store, but it is ahead only if the store has lost writes.
import { closeSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import type { Batch, Database } from './database.js'
import { seqKey, TABLE } from './tables.js'

export class CommitWatermark {
  readonly #db: Database
  readonly #path: string
  #file: number | undefined
  #commits = 0

  constructor(db: Database, folder: string) {
    this.#db = db
    this.#path = join(folder, 'COMMITS')
  }

  /** Opens its file, and gives whether that has seen commits which the store lacks. */
  open(): boolean {
    this.#commits = Number(this.#db.get(TABLE.commits) ?? 0)
    if (Number.parseInt(readFileSync(this.#path, { encoding: 'utf8', flag: 'a+' }), 16) > this.#commits)
      return true
    // A new file, since a snapshot made of hard links shares the old one, and must not see this store's commits.
    rmSync(this.#path)
    this.#file = openSync(this.#path, 'w', 0o600)
    // This allocates the file's block now, so that a later write cannot fail on a full disk.
    this.publish()
    return false
  }

  seal(batch: Batch): void {
    batch.put(TABLE.commits, String(++this.#commits))
  }

  publish(): void {
    if (this.#file !== undefined) writeSync(this.#file, `${seqKey(this.#commits)}\n`, 0)
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file)
    this.#file = undefined
  }
}
