// Range-based set reconciliation, on the side that wants to learn what it lacks.
//
// It asks the other side to describe a range. Parts whose fingerprints match its own are done.
// A part that differs is asked about again, until our side of it is small enough to list: then it
// is a gap, to be fetched less what we have. So the cost follows the difference, not the history.
import { LIMITS } from '../limits.js'
import { EVERYTHING, fingerprintOf, type KeySet, markOf, type Piece, type Range, total } from './keys.js'
import { type Description, FEW_KEYS, type Gap, type Request } from './messages.js'

/** Gaps are held back, up to this many, so that entries are fetched oldest first. */
const GAPS_HELD = 1024

interface Question extends Range {
  depth: number
}

/** Call `next`, send what it returns, pass the answer to `described` or `fetched`, and repeat. */
export class Reconciler {
  readonly #set: KeySet
  #questions: Question[] = []
  #gaps: Gap[] = []

  private constructor(set: KeySet) {
    this.#set = set
  }

  /** `whole` is the other side's description of all of `range`, which spares the first question. */
  static async start(set: KeySet, whole?: Description, range: Range = EVERYTHING): Promise<Reconciler> {
    const reconciler = new Reconciler(set)
    reconciler.#questions = await reconciler.#narrow({ ...range, depth: 0 })
    if (whole && reconciler.#questions.length > 0) await reconciler.described([whole])
    return reconciler
  }

  /** Undefined once we hold all that the other side had. */
  next(): Request | undefined {
    if (this.#questions.length > 0 && this.#gaps.length < GAPS_HELD) {
      return {
        describe: this.#questions.slice(0, LIMITS.syncRanges).map(({ lower, upper }) => ({ lower, upper })),
      }
    }
    return this.#gaps.length > 0 ? { fetch: this.#gaps.slice(0, LIMITS.syncRanges) } : undefined
  }

  /** @throws if the descriptions cannot be true. */
  async described(descriptions: Description[]): Promise<void> {
    const finer: Question[] = []
    for (const [index, question] of this.#questions.splice(0, LIMITS.syncRanges).entries()) {
      const description = descriptions[index]
      if (!description) throw new Error('a range was left undescribed')
      if ('keys' in description) this.#want(description.keys)
      else finer.push(...(await this.#compare(question, description.parts)))
    }
    this.#questions = finer.concat(this.#questions)
    this.#gaps.sort((a, b) => (a.lower < b.lower ? -1 : 1))
  }

  /** @throws if the transfer does not move forward. */
  fetched(resume: string | null): void {
    const asked = this.#gaps.splice(0, LIMITS.syncRanges)
    if (resume === null) return
    if (resume <= (asked[0]?.lower ?? '')) throw new Error('a batch did not move forward')
    const left = asked.filter((gap) => gap.upper > resume)
    this.#gaps.unshift(...left.map((gap) => (gap.lower < resume ? { ...gap, lower: resume } : gap)))
  }

  #want(keys: string[]): void {
    for (const key of keys) {
      if (!this.#set.has(key)) this.#gaps.push({ lower: key, upper: `${key}00`, have: [] })
    }
  }

  async #compare(question: Question, parts: [string, number, string][]): Promise<Question[]> {
    if (question.depth >= LIMITS.syncDepth) throw new Error('the ranges never became small')
    const cuts = parts.map(([upper]) => upper)
    const ascending = cuts.every((cut, index) => cut > (cuts[index - 1] ?? question.lower))
    if (!ascending || cuts.at(-1) !== question.upper) throw new Error('the parts do not make up the range')

    const ours = await this.#set.pieces(question, cuts)
    const finer: Question[] = []
    let lower = question.lower
    let end = 0
    for (const [upper, count, fingerprint] of parts) {
      const start = end
      while (end < ours.length && (ours[end] as Piece).lower < upper) end++
      if (count > 0 && fingerprint !== fingerprintOf(total(ours.slice(start, end))))
        finer.push(...(await this.#narrow({ lower, upper, depth: question.depth + 1 })))
      lower = upper
    }
    return finer
  }

  /** A range that differs becomes a gap if we hold little of it, and otherwise stays a question. */
  async #narrow(question: Question): Promise<Question[]> {
    const have = await this.#set.keys(question, FEW_KEYS + 1)
    if (have.length > FEW_KEYS) return [question]
    this.#gaps.push({ lower: question.lower, upper: question.upper, have: have.map(markOf) })
    return []
  }
}
