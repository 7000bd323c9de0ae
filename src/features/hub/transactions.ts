// A hub's tables. One transaction at a time changes them, and its changes reach the disk together.
import { Mutex } from '../../core/async/mutex.js'
import type { Change, Records } from '../../store/records.js'
import type { Store, Table } from '../../store/store.js'

/** A table with the running transaction's changes on top. Code outside a transaction reads `saved`. */
export class StagedTable<Value> {
  readonly saved: Records<Value>
  readonly #written = new Map<string, Value>()

  constructor(saved: Records<Value>) {
    this.saved = saved
  }

  get(name: string): Value | undefined {
    return this.#written.get(name) ?? this.saved.get(name)
  }

  set(name: string, value: Value): void {
    this.#written.set(name, value)
  }

  takeChanges(): Change[] {
    const changes = [...this.#written].map(([name, value]) => this.saved.putting(name, value))
    this.#written.clear()
    return changes
  }
}

export class Transactions {
  /** Called when a transaction fails after it has written something. */
  onRollback = (): void => {}
  readonly #store: Store
  readonly #tables: Pick<StagedTable<unknown>, 'takeChanges'>[] = []
  readonly #counters: StagedTable<number>
  readonly #mutex = new Mutex()

  constructor(store: Store) {
    this.#store = store
    this.#counters = this.open('hubCounters')
  }

  open<Value>(table: Table): StagedTable<Value> {
    const staged = new StagedTable(this.#store.records<Value>(table))
    this.#tables.push(staged)
    return staged
  }

  count(name: string): number {
    return this.#counters.get(name) ?? 0
  }

  /** Adds one, and gives the new count. */
  increment(name: string): number {
    this.#counters.set(name, this.count(name) + 1)
    return this.count(name)
  }

  /** Resolves once what `work` wrote is on disk. If it throws, none of that is kept. */
  run<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    return this.#mutex.run(async () => {
      let changes: Change[] | undefined
      try {
        const result = await work()
        changes = this.#takeChanges()
        if (changes.length > 0) await this.#store.commit(changes)
        return result
      } catch (error) {
        if ((changes ?? this.#takeChanges()).length > 0) this.onRollback()
        throw error
      }
    })
  }

  untilDone(): Promise<void> {
    return this.#mutex.untilDone()
  }

  #takeChanges(): Change[] {
    return this.#tables.flatMap((staged) => staged.takeChanges())
  }
}
