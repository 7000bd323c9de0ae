import { RookeryError } from './errors.js'

/**
 * The one thing that a shortened id can mean.
 * @throws {RookeryError} `not_found` or `ambiguous_id`.
 */
export function onlyMatch<Match>(matches: Match[], what: string, typed: string): Match {
  const [match, another] = matches
  if (match === undefined) throw new RookeryError('not_found', `No ${what} matches ${JSON.stringify(typed)}.`)
  if (another !== undefined) {
    throw new RookeryError(
      'ambiguous_id',
      `More than one ${what} matches ${JSON.stringify(typed)}. Give more of the id.`,
    )
  }
  return match
}
