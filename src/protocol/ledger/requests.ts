import { LIMITS } from '../limits.js'
import type { BareEntry } from './bare-entry.js'

/** Whether a request could be accepted now, only after another that it has overtaken, or not at all. */
export type Prospect = 'viable' | 'early' | 'none'

/**
 * The requests of one poll or task that are held in memory. Anyone can send any number, so those outside
 * the record share a budget. Once a quarter of it is used, only those that could be accepted are added.
 */
export class Requests {
  readonly all = new Map<string, BareEntry>()
  /** In order of arrival. */
  readonly unanswered = new Set<BareEntry>()
  bytes = 0
  /** The size of each that the ledger has not accepted, by identity. */
  readonly #unrecorded = new Map<string, number>()
  #unrecordedBytes = 0
  #hasDropped = false
  #hasDroppedViable = false
  #hasDroppedEarly = false
  #mayLackAccepted = false

  /** Whether the record may need a request that was dropped, or there is room again for one that it could take. */
  get isStale(): boolean {
    return this.#mayLackAccepted || (this.#hasDroppedViable && this.unanswered.size === 0)
  }

  markFresh(): void {
    this.#mayLackAccepted = false
    this.#hasDroppedViable = false
    this.#hasDroppedEarly = false
  }

  /** `prospectOf` may be slow, and is asked only if room is short. */
  add(request: BareEntry, bytes: number, prospectOf: () => Prospect): void {
    const prospect = this.#isCrowded() ? prospectOf() : 'viable'
    if (prospect !== 'viable' || this.#unrecordedBytes > LIMITS.unrecordedBytes) {
      this.#hasDropped = true
      this.#hasDroppedViable ||= prospect === 'viable'
      this.#hasDroppedEarly ||= prospect === 'early'
      return
    }
    this.addAccepted(request, bytes)
    this.unanswered.add(request)
    this.#unrecorded.set(request.identity, bytes)
    this.#unrecordedBytes += bytes
  }

  /** There is always room for one that the ledger has accepted. */
  addAccepted(request: BareEntry, bytes: number): void {
    this.all.set(request.identity, request)
    this.bytes += bytes
  }

  markAccepted(identity: string): void {
    // What had overtaken this request can be accepted now.
    this.#mayLackAccepted ||= this.#hasDroppedEarly
    const request = this.all.get(identity)
    if (request) this.#takeOffBudget(request)
    else this.#mayLackAccepted ||= this.#hasDropped
  }

  markRefused(identity: string): void {
    const request = this.all.get(identity)
    if (!request) return
    if (this.#isCrowded()) this.drop(request)
    else this.unanswered.delete(request)
  }

  drop(request: BareEntry): void {
    this.#hasDropped = true
    this.all.delete(request.identity)
    this.bytes -= this.#takeOffBudget(request)
  }

  #isCrowded(): boolean {
    return this.#unrecordedBytes > LIMITS.unrecordedBytes / 4
  }

  /** Returns the bytes that it took. */
  #takeOffBudget(request: BareEntry): number {
    const bytes = this.#unrecorded.get(request.identity) ?? 0
    this.unanswered.delete(request)
    this.#unrecorded.delete(request.identity)
    this.#unrecordedBytes -= bytes
    return bytes
  }
}
