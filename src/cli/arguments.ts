import { InvalidArgumentError, Option } from 'commander'
import { isRefusal, RookeryError } from '../protocol/errors.js'
import { type Json, parseExactJson } from '../protocol/json.js'

export const MS_OF_UNIT: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }
/** A time of day needs its offset, or it would mean different moments on different machines. */
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d))?$/

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text) || !Number.isSafeInteger(Number(text)))
    throw new InvalidArgumentError('Expected a whole number.')
  return Number(text)
}

export function integer(text: string): number {
  return /^-./.test(text) ? 0 - wholeNumber(text.slice(1)) : wholeNumber(text)
}

/** In milliseconds. */
export function duration(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) *(ms|s|m|h|d)$/.exec(text.trim().toLowerCase()) ?? []
  const ms = Math.round(Number(amount) * (MS_OF_UNIT[unit] ?? 0))
  if (!Number.isSafeInteger(ms))
    throw new InvalidArgumentError('Expected a duration such as 500ms, 90s, 10m, 2h or 7d.')
  return ms
}

export function byteSize(text: string): number {
  const [, amount, prefix = '', binary] =
    /^(\d+(?:\.\d+)?) *(?:([kmgt])(i)?)?b?$/.exec(text.trim().toLowerCase()) ?? []
  const bytes = Math.round(
    Number(amount) * (binary ? 1024 : 1000) ** (prefix ? 'kmgt'.indexOf(prefix) + 1 : 0),
  )
  if (!Number.isSafeInteger(bytes) || bytes === 0)
    throw new InvalidArgumentError('Expected a size such as 500MB or 2GiB.')
  return bytes
}

/** In epoch milliseconds. */
export function moment(typed: string): number {
  const text = typed.trim().toUpperCase()
  if (/^\d+$/.test(text)) return wholeNumber(text)
  const [, day = ''] = ISO_TIME.exec(text) ?? []
  // `Date.parse` would take 30 February as a day in March.
  if (new Date(day).toJSON()?.startsWith(day) && !Number.isNaN(Date.parse(text))) return Date.parse(text)
  throw new InvalidArgumentError(
    'Expected epoch milliseconds, or ISO 8601 with an offset, as in 2026-09-21T14:00Z.',
  )
}

export function waitOption(forWhat: string): Option {
  return new Option('--wait <duration>', `wait this long ${forWhat}`).argParser(duration)
}

export function capabilitiesOption(): Option {
  const help = "what this worker can do; repeatable (default: its member's capabilities)"
  return new Option('--capability <name>', help).argParser<string[]>(repeated)
}

/** Stands for `-` until standard input has been read. */
export const JSON_FROM_INPUT = { value: undefined }

export function jsonValue(text: string): { value: unknown } {
  if (text === '-') return JSON_FROM_INPUT
  const json = parseExactJson(Buffer.from(text))
  if (!isRefusal(json)) return json
  const hint = /^\p{L}/u.test(text) ? ` Text needs double quotes, as in '"hello"'.` : ''
  throw new InvalidArgumentError(`${json.message}.${hint}`)
}

/** For a command that takes either text or a flag with JSON. Returns whichever was given. */
export function textOrJson(text: Json | undefined, json: { value: unknown } | undefined, flag: string): Json {
  if ((text === undefined) === (json === undefined))
    throw new RookeryError('invalid_input', `Give either TEXT or ${flag}.`)
  return text ?? (json?.value as Json)
}

/** For an option that may be given many times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text]
}

/** The same, for one that also has a `--no-` form. */
export function repeatedOrNot(text: string, earlier: string[] | false | undefined): string[] {
  return repeated(text, earlier || [])
}
