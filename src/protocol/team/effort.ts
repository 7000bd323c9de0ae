// Bounds the work that one member's operations cause in one block. A few bytes can touch a great many rows, such as a
// cancel of a task with many dependents, and a request can repeat that a thousand times.
import { LIMITS } from '../limits.js'

/** A step is about one small row that is read. Steps follow from the state alone, so every member counts the same. */
export class Effort {
  readonly #byMember = new Map<string, number>()
  #steps = 0

  startBlock(): void {
    this.#byMember.clear()
  }

  /** It counts only inside `measure`. */
  spend(steps: number): void {
    this.#steps += steps
  }

  isSpent(member: string): boolean {
    return (this.#byMember.get(member) ?? 0) >= LIMITS.memberBlockSteps
  }

  /** An operation that has begun always runs to its end. */
  measure<Result>(member: string, operation: () => Result): Result {
    this.#steps = this.#byMember.get(member) ?? 0
    const result = operation()
    this.#byMember.set(member, this.#steps)
    return result
  }
}
