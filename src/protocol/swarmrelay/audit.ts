import { isGenuine, retractedBy } from '../amendments.js'
import { isRefusal } from '../errors.js'
import { LIMITS } from '../limits.js'
import { proveEntry } from './entry.js'
import type { Entry, Envelope } from './envelope.js'

/** SwarmRelay's audit report. */
export interface AuditReport {
  channel: string
  total: number
  verified: number
  failed: FailedEntry[]
  /** Always empty, since every entry carries its sender's key. */
  unknownSenders: string[]
  gaps: SequenceGap[]
  reuse: SequenceReuse[]
  /** No failure, gap or reused counter. A withheld newest post cannot be seen. */
  complete: boolean
  notes: string[]
}

interface FailedEntry extends Partial<Pick<Envelope, 'id' | 'sender' | 'sequence'>> {
  storedSeq: number
  valid: false
  error: string
}

interface SequenceGap {
  sender: string
  observedMin: number
  observedMax: number
  missing: number[]
  missingCount: number
  missingTruncated?: true
}

interface SequenceReuse {
  sender: string
  sequence: number
  ids: string[]
}

interface Post {
  sequence: number
  id: string
}

/** Audits a channel entry by entry. Its work follows the number of entries, never their counters. */
export class Auditor {
  readonly #channel: string
  readonly #postsBySender = new Map<string, Post[]>()
  /** The posts that retractions prove to have been made. */
  readonly #retracted: (Post & { sender: string })[] = []
  readonly #failed: FailedEntry[] = []
  #total = 0

  constructor(channel: string) {
    this.#channel = channel
  }

  /** Takes an entry as it was stored, which may be damaged in any way. */
  add(stored: Partial<Entry> & Pick<Entry, 'storedSeq'>): void {
    this.#total++
    const result = proveEntry(stored)
    if (isRefusal(result)) {
      const { id, sender, sequence }: Partial<Envelope> = stored.envelope ?? {}
      const error = `${result.reason}: ${result.message}`
      this.#failed.push({ id, sender, sequence, storedSeq: stored.storedSeq, valid: false, error })
      return
    }
    this.#count(result.envelope)
    const header = retractedBy(result.envelope)
    if (header && isGenuine(header))
      this.#retracted.push({ id: header.id, sender: header.sender, sequence: header.sequence })
  }

  #count({ id, sender, sequence }: Post & { sender: string }): void {
    const posts = this.#postsBySender.get(sender) ?? []
    posts.push({ sequence, id })
    this.#postsBySender.set(sender, posts)
  }

  /** A retracted post fills its own gap. It is not counted twice if it is still here, or was retracted twice. */
  #countRetracted(): void {
    const held = new Map<string, Set<number>>()
    for (const post of this.#retracted.splice(0)) {
      const posts = this.#postsBySender.get(post.sender) ?? []
      const sequences = held.get(post.sender) ?? new Set(posts.map(({ sequence }) => sequence))
      if (!sequences.has(post.sequence)) this.#count(post)
      held.set(post.sender, sequences.add(post.sequence))
    }
  }

  report(): AuditReport {
    this.#countRetracted()
    const gaps: SequenceGap[] = []
    const reuse: SequenceReuse[] = []
    const notes: string[] = []
    for (const [sender, posts] of this.#postsBySender) {
      posts.sort((a, b) => a.sequence - b.sequence)
      const gap = findGap(sender, posts)
      if (gap.missingCount > 0) gaps.push(gap)
      if (gap.observedMin > 0) notes.push(`${sender} starts at sequence ${gap.observedMin}, not 0`)
      for (const reused of findReuse(sender, posts)) reuse.push(reused)
    }
    const failed = this.#failed
    const verified = this.#total - failed.length
    const complete = failed.length + gaps.length + reuse.length === 0
    return {
      channel: this.#channel,
      total: this.#total,
      verified,
      failed,
      unknownSenders: [],
      gaps,
      reuse,
      complete,
      notes,
    }
  }
}

function findGap(sender: string, sorted: Post[]): SequenceGap {
  const observedMin = sorted[0]?.sequence ?? 0
  const gap: SequenceGap = { sender, observedMin, observedMax: observedMin, missing: [], missingCount: 0 }
  for (const { sequence } of sorted) {
    for (
      let absent = gap.observedMax + 1;
      absent < sequence && gap.missing.length < LIMITS.auditMissing;
      absent++
    ) {
      gap.missing.push(absent)
    }
    gap.missingCount += Math.max(0, sequence - gap.observedMax - 1)
    gap.observedMax = sequence
  }
  if (gap.missingCount > gap.missing.length) gap.missingTruncated = true
  return gap
}

function* findReuse(sender: string, sorted: Post[]): Generator<SequenceReuse> {
  let ids: string[] = []
  for (const [index, { sequence, id }] of sorted.entries()) {
    ids.push(id)
    if (sorted[index + 1]?.sequence === sequence) continue
    if (ids.length > 1) yield { sender, sequence, ids }
    ids = []
  }
}
