// Takes `UNFINISHED_TAG` off the tasks that are completed, so that a listing of live tasks need not replay them.
// Any that it misses, as in a crash or an older store, lose the tag when a listing first comes across them.
import { Debouncer } from '../../core/async/debouncer.js'
import type { LedgerState } from '../../protocol/ledger/state.js'
import { LIMITS } from '../../protocol/limits.js'
import { UNFINISHED_TAG } from '../../protocol/tags.js'
import type { ChannelLog, Row } from '../../store/channel-log.js'

type Load = (log: ChannelLog, id: string) => Promise<LedgerState[]>

/** A page's openings are read at once. */
const PAGE_TASKS = 256

interface Unfinished {
  /** Of the openings that have the tag. */
  storedSeqs: Set<number>
  /** The log has been read up to here. */
  tip: number
}

export class FinishedTasks {
  readonly #load: Load
  /** The tasks whose seal has arrived, and which are yet to be replayed. */
  readonly #sealed = new Set<{ log: ChannelLog; id: string }>()
  /** For the logs that have been listed. LevelDB would step over every tag that was taken off, until its next compaction. */
  readonly #unfinished = new WeakMap<ChannelLog, Unfinished>()
  readonly #debouncer = new Debouncer(() => this.#replaySealed())

  constructor(load: Load) {
    this.#load = load
  }

  /** Call it when a task's seal is stored, with the task's states if they are in memory. */
  onSeal(log: ChannelLog, id: string, states: LedgerState[] = []): void {
    if (isFinished(states)) void this.untagIfFinished(log, states)
    else if (this.#sealed.size < LIMITS.listResults) {
      this.#sealed.add({ log, id })
      this.#debouncer.grew(1)
    }
  }

  /** The openings of the tasks that may be live, the newest first. */
  async *unfinished(log: ChannelLog): AsyncGenerator<Row[]> {
    const known = this.#unfinished.get(log) ?? { storedSeqs: new Set(), tip: 0 }
    this.#unfinished.set(log, known)
    const { tip } = log
    if (known.tip < tip) {
      for await (const page of log.tags.pages(UNFINISHED_TAG, { after: known.tip }))
        for (const storedSeq of page) known.storedSeqs.add(storedSeq)
      known.tip = tip
    }
    const left = [...known.storedSeqs].sort((a, b) => a - b)
    while (left.length > 0) {
      const page = left.splice(-PAGE_TASKS).reverse()
      const rows = await log.rowsAt(page)
      // Retention may have deleted some.
      const held = new Set(rows.map(({ storedSeq }) => storedSeq))
      for (const storedSeq of page) if (!held.has(storedSeq)) known.storedSeqs.delete(storedSeq)
      yield rows
    }
  }

  /** It never rejects, since a tag that stays costs only time. */
  async untagIfFinished(log: ChannelLog, states: LedgerState[]): Promise<void> {
    if (isFinished(states)) await this.#untag(log, states[0] as LedgerState).catch(() => {})
  }

  stop(): void {
    this.#debouncer.stop()
    this.#sealed.clear()
  }

  async #untag(log: ChannelLog, { terms }: LedgerState): Promise<void> {
    const storedSeq = log.storedSeqOf(terms.opening)
    if (storedSeq === undefined) return
    await log.untag(UNFINISHED_TAG, storedSeq)
    this.#unfinished.get(log)?.storedSeqs.delete(storedSeq)
  }

  async #replaySealed(): Promise<void> {
    for (const task of this.#sealed) {
      this.#sealed.delete(task)
      await this.untagIfFinished(task.log, await this.#load(task.log, task.id).catch(() => []))
    }
  }
}

/** Later entries can put a completed task in conflict, but cannot make it live again. */
function isFinished(states: LedgerState[]): boolean {
  return states.length === 1 && states.every(({ rules }) => rules.isOver)
}
