// Removes deleted rows from the store's files. LevelDB only marks a row as deleted, and may keep its bytes for ever.
// The range to compact is written together with the deletion, so a crash only delays that.
import { env, sleep, type Timer } from '../core/env.js'
import type { Database } from './database.js'
import type { Quota } from './quota.js'
import type { Change, Records } from './records.js'

/** Its bounds must be no rows. */
export type Range = { gte: string; lt: string }

/** Deletions that come within this long share one compaction. */
const GATHER_MS = 5000
const LOOK_MS = 100
/** With more ranges than this, each table is compacted from its first range to its last. */
const MOST_RANGES = 16

interface Parts {
  db: Database
  quota: Quota
  due: Records<Range>
  commit(changes: Change[]): Promise<void>
  onError(error: unknown): void
}

export class Eraser {
  readonly #parts: Parts
  readonly #closing = new AbortController()
  #timer: Timer | undefined
  #running: Promise<void> | undefined
  #isDue = false

  constructor(parts: Parts) {
    this.#parts = parts
  }

  async resume(): Promise<void> {
    if (await this.#parts.due.lastName()) this.#plan(GATHER_MS)
  }

  /** Commit it with the deletions in that range. */
  erasing(range: Range): Change {
    const change = this.#parts.due.putting(env.randomUUID(), range)
    return {
      ...change,
      stage: (batch): void => {
        change.stage(batch)
        this.#plan(GATHER_MS)
      },
    }
  }

  /** Does what is due, since the node may not run again for long. The next start repeats it, in case a read was in the way. */
  async close(): Promise<void> {
    this.#closing.abort()
    env.clearTimer(this.#timer)
    await this.#running
    if (this.#isDue) await this.#parts.due.all().then((ranges) => this.#parts.quota.reclaim(fewest(ranges)))
  }

  #plan(ms: number): void {
    this.#isDue = true
    if (this.#running || this.#closing.signal.aborted) return
    this.#timer ??= env.setTimeout(() => {
      this.#timer = undefined
      this.#running = this.#run()
    }, ms)
  }

  /** Anyone can cause a deletion, so it rests for as long as it has worked. */
  async #run(): Promise<void> {
    const startedAt = env.monotonic()
    this.#isDue = false
    await this.#erase().catch((error) => {
      this.#isDue = true
      if (!this.#closing.signal.aborted) this.#parts.onError(error)
    })
    this.#running = undefined
    if (this.#isDue) this.#plan(Math.max(GATHER_MS, env.monotonic() - startedAt))
  }

  async #erase(): Promise<void> {
    const { db, quota, due, commit } = this.#parts
    // A deletion that is staged may not be on disk yet.
    await commit([])
    const rows: [string, Range][] = []
    for await (const page of due.pages('')) rows.push(...page)
    await this.#untilReadsEnd()
    await quota.reclaim(fewest(rows.map(([, range]) => range)))
    await this.#untilReadsEnd()
    await db.dropUnusedFiles()
    if (quota.isDiskLow()) this.#isDue = true
    else await commit(rows.map(([name]) => due.deleting(name)))
  }

  async #untilReadsEnd(): Promise<void> {
    for (const haveEnded = this.#parts.db.watchReads(); !haveEnded(); )
      await sleep(LOOK_MS, this.#closing.signal)
  }
}

function fewest(ranges: Range[]): Range[] {
  const distinct = [...new Map(ranges.map((range) => [`${range.gte} ${range.lt}`, range])).values()]
  if (distinct.length <= MOST_RANGES) return distinct
  const byTable = new Map<string, Range>()
  for (const { gte, lt } of distinct) {
    const known = byTable.get(gte.slice(0, 2)) ?? { gte, lt }
    byTable.set(gte.slice(0, 2), {
      gte: gte < known.gte ? gte : known.gte,
      lt: lt > known.lt ? lt : known.lt,
    })
  }
  return [...byTable.values()]
}
