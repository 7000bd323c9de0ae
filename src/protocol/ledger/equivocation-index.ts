import { type BareEntry, compareText } from './bare-entry.js'

/** Something that a ledger said, and the envelope in which it did. */
export interface Statement<Answer> {
  answer: Answer
  source: BareEntry
}

/** A ledger's answers to one kind of question. What it gives does not depend on the order of adding. */
export class EquivocationIndex<Question extends string | number, Answer> {
  /** Each question's distinct answers, in the order of their texts. */
  readonly #answers = new Map<Question, (Statement<Answer> & { text: string })[]>()
  readonly #contested = new Set<Question>()

  /** Equal answers have equal `text`. Returns whether this one contradicts another. */
  add(question: Question, text: string, answer: Answer, source: BareEntry): boolean {
    const statement = { text, answer, source }
    const earlier = this.#answers.get(question) ?? []
    const same = earlier.find((answer) => answer.text === text)
    if (same) {
      if (source.identity < same.source.identity) Object.assign(same, statement)
      return false
    }
    // Two different answers are enough to prove a lie.
    const lowest = [...earlier, statement].sort((a, b) => compareText(a.text, b.text)).slice(0, 2)
    this.#answers.set(question, lowest)
    if (earlier.length > 0) this.#contested.add(question)
    return earlier.length > 0
  }

  has(question: Question): boolean {
    return this.#answers.has(question)
  }

  /** The answer, if there is exactly one. */
  get(question: Question): Statement<Answer> | undefined {
    return this.#contested.has(question) ? undefined : this.#answers.get(question)?.[0]
  }

  questions(): Iterable<Question> {
    return this.#answers.keys()
  }

  evidenceFor(question: Question): BareEntry[] {
    return this.#answers.get(question)?.map(({ source }) => source) ?? []
  }

  /** The lowest question that has two answers. */
  firstContested(): Question | undefined {
    let first: Question | undefined
    for (const question of this.#contested) if (first === undefined || question < first) first = question
    return first
  }
}
