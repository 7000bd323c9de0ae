// Reads what the owner has typed into a field. `what` names the field at the start of a sentence.
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { type Json, parseExactJson } from '../../protocol/json.js'

/** @throws {RookeryError} `invalid_input`, also for JSON that parsing would change. */
export function jsonIn(text: string, what: string): Json {
  const json = parseExactJson(Buffer.from(text.trim()))
  if (!isRefusal(json)) return json.value as Json
  const fault = json.message.startsWith('not JSON')
    ? 'it is not JSON. Text needs double quotes, as in "hello", and so do names, as in {"size": 2}'
    : json.message
  throw new RookeryError('invalid_input', `${what} will not do: ${fault}.`)
}

/**
 * Undefined for an empty field.
 * @throws {RookeryError} `invalid_input`.
 */
export function wholeNumberIn(
  text: string,
  what: string,
  range?: [least: number, most: number],
): number | undefined {
  if (text.trim() === '') return undefined
  const [number, [least, most] = [-Infinity, Infinity]] = [Number(text), range]
  if (Number.isSafeInteger(number) && number >= least && number <= most) return number
  throw new RookeryError(
    'invalid_input',
    `${what} must be a whole number${range ? ` from ${least} to ${most}` : ''}.`,
  )
}
