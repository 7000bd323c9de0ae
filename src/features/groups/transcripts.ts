// Each group's messages, in the order in which this node could first read them.
import type { Authored } from '../../protocol/groups/membership.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { GroupPost } from './reports.js'

const STEP_LINES = 128

/** Where a message is: in the group's channel, in the mail, or here, if this agent sent it to a trusted relay. */
export type Line = (Authored & { storedSeq: number }) | { mailCursor: number } | { sent: GroupPost }

export class Transcripts {
  readonly #lines: Records<Line>
  readonly #tips: Records<number>
  readonly #floor: number

  constructor(store: Store) {
    this.#lines = store.records('groupLines')
    this.#tips = store.records('groupTips')
    this.#floor = store.cursorFloor
  }

  /** The newest cursor that is on disk. */
  tipOf(group: string): number {
    return this.#tips.get(group) ?? 0
  }

  /** The result must be on disk before the next call for this group. */
  adding(group: string, lines: Line[]): Change[] {
    if (lines.length === 0) return []
    const tip = Math.max(this.tipOf(group), this.#floor)
    return [
      ...lines.map((line, index) => this.#lines.putting(nameOf(group, tip + index + 1), line)),
      this.#tips.putting(group, tip + lines.length),
    ]
  }

  lineAt(group: string, cursor: number): Line | undefined {
    return this.#lines.get(nameOf(group, cursor))
  }

  /** The lines after `after` and up to `last`, oldest first unless `isBackwards`. */
  async *walk(
    group: string,
    after: number,
    last: number,
    isBackwards = false,
  ): AsyncGenerator<[number, Line]> {
    const paging = { limit: STEP_LINES, reverse: isBackwards }
    for await (const rows of this.#lines.between(nameOf(group, after), nameOf(group, last + 1), paging))
      for (const [name, line] of rows) yield [Number(name.slice(group.length + 1)), line]
  }
}

function nameOf(group: string, cursor: number): string {
  return `${group} ${numberKey(cursor)}`
}
