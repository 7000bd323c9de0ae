import { RookeryError } from '../protocol/errors.js'

/** Says in a sentence what would be shown to a team, or cut off by its gate. Undefined if there is nothing. */
type Consequence = (isOutsider: (did: string) => boolean) => string | undefined

/** The line between a team and everyone else, as the features that reach across it need to know it. */
export class Boundary {
  /** The name of the team that closes this home, if one does. */
  team: string | undefined
  readonly #consequences: Consequence[] = []

  addConsequence(consequence: Consequence): void {
    this.#consequences.push(consequence)
  }

  /** What would follow if this home entered a team now. `members` has the DIDs of those that are known to be in it. */
  consequences(members: string[]): string[] {
    return this.#consequences.flatMap((consequence) => consequence((did) => !members.includes(did)) ?? [])
  }

  /** @throws {RookeryError} `needs_consent` in a team, unless the owner has said yes. */
  demandConsent(what: string, yes: boolean): void {
    if (this.team === undefined || yes) return
    throw new RookeryError(
      'needs_consent',
      `${what} would show channels of the team ${this.team} to outsiders. Add --yes if you mean that.`,
    )
  }
}
