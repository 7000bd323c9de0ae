// How many bytes of the state each member has added. Its share is bounded, so that it cannot leave the others no room.
import { LIMITS } from '../limits.js'
import type { State, Table } from '../record/state.js'
import { overLimit, type TeamRefusal } from './refusals.js'

/** What a row costs beside what its member wrote in it. */
const ROW_BYTES = 256
const TOTAL = 'total'

/** A row, as it counts against the share of the member that wrote it. */
export interface Charge {
  member: string
  bytes: number
}

export function chargeFor(member: string, ...texts: string[]): Charge {
  return { member, bytes: texts.reduce((sum, text) => sum + Buffer.byteLength(text), ROW_BYTES) }
}

export class Usage {
  readonly #table: Table<number>

  constructor(state: State) {
    this.#table = state.table('usage')
  }

  get totalBytes(): number {
    return this.#bytesOf(TOTAL)
  }

  /** Adds a charge in place of an old one. If it is refused, nothing has changed. */
  charge(charge: Charge, old?: Charge): TeamRefusal | undefined {
    const refusal = this.refusalOf(charge, old)
    if (!refusal) this.replace(charge, old)
    return refusal
  }

  refusalOf({ member, bytes }: Charge, old?: Charge): TeamRefusal | undefined {
    if (this.totalBytes + bytes - (old?.bytes ?? 0) > LIMITS.teamStateBytes)
      return overLimit('teamStateBytes')
    const share = this.#bytesOf(member) + bytes - (old?.member === member ? old.bytes : 0)
    return share > LIMITS.memberStateBytes ? overLimit('memberStateBytes') : undefined
  }

  /** As `charge`, whatever the limits. */
  replace({ member, bytes }: Charge, old?: Charge): void {
    if (old) this.refund(old)
    this.refund({ member, bytes: -bytes })
  }

  refund({ member, bytes }: Charge): void {
    for (const name of [member, TOTAL]) this.#table.set(name, this.#bytesOf(name) - bytes || undefined)
  }

  #bytesOf(name: string): number {
    return this.#table.get(name) ?? 0
  }
}
