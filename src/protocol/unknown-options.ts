// Finds the options that a caller passes and Rookery does not know. They are ignored, so the caller is warned.
import { isJsonObject } from './json.js'
import { LIMITS } from './limits.js'

export type Warn = (message: string) => void

const QUOTED_LENGTH = 80

/** Marks options that may also be given as plain text. */
export const OR_TEXT = Symbol('or text')

/** The names of a call's options. For an array of objects, the value holds the names of their members. */
export interface KnownOptions {
  [name: string]: true | KnownOptions
  [OR_TEXT]?: true
}

type NameOf<Options> = Options extends unknown ? keyof Options : never

/** Exactly the names of `Options`, so that the compiler notices one that is missing or left over. */
export type NamesOf<Options> = Record<NameOf<Options>, true | KnownOptions> & { [OR_TEXT]?: true }

export function emitWarning(message: string): void {
  process.emitWarning(message, 'RookeryWarning')
}

/** Warns once of each unknown option of each call. */
export class OptionChecker {
  readonly #warn: Warn
  readonly #warned = new Set<string>()

  constructor(warn?: Warn) {
    this.#warn = warn ?? emitWarning
  }

  check(call: string, given: unknown, known: KnownOptions, prefix = ''): void {
    if (given === undefined || given === null || (typeof given === 'string' && known[OR_TEXT])) return
    if (!isJsonObject(given)) {
      const kind = Array.isArray(given) ? 'an array' : `a ${typeof given}`
      this.#warnOnce(`${call} takes its options in an object, and was given ${kind}.`)
      return
    }
    for (const name of Object.keys(given)) {
      const members = Object.hasOwn(known, name) ? known[name] : undefined
      if (members === true || given[name] === undefined) continue
      if (members) {
        for (const item of [given[name]].flat()) this.check(call, item, members, `${prefix}${name}[].`)
      } else {
        const option = JSON.stringify(prefix + name.slice(0, QUOTED_LENGTH))
        const names = Object.keys(known).join(', ') || 'none'
        this.#warnOnce(`${call} has no option ${option}, and ignores it. Known options: ${names}.`)
      }
    }
  }

  #warnOnce(message: string): void {
    if (this.#warned.has(message) || this.#warned.size >= LIMITS.optionWarnings) return
    this.#warned.add(message)
    this.#warn(message)
  }
}
