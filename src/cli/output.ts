import { inert } from '../prose/text.js'
import { type ErrorReport, reportOf } from '../protocol/errors.js'
import { withNames } from './names.js'
import { joined, printable, styled, type Text } from './terminal.js'

export const EXIT = { failed: 1, notVerified: 2 } as const

const CLEAR_LINE = '\r\x1b[K'

/** All that the command line prints: for people, or under `--json` for programs. */
export class Output {
  readonly #isJson: () => boolean
  readonly #closed = new AbortController()
  #showsProgress = false

  constructor(isJson: () => boolean) {
    this.#isJson = isJson
  }

  get isJson(): boolean {
    return this.#isJson()
  }

  /** Aborts when nobody is reading any more. A command that only prints should then end. */
  get closed(): AbortSignal {
    return this.#closed.signal
  }

  close(): void {
    this.#closed.abort()
  }

  /** One result. */
  show(value: unknown, forPeople: () => Text[]): Promise<void> {
    return this.list([value], forPeople)
  }

  /** Under `--json`, a line for each item. Resolves when the reader has taken them. */
  list(items: unknown[], forPeople: () => Text[]): Promise<void> {
    return this.#isJson() ? this.json(items.map(withNames)) : this.#write(forPeople())
  }

  /** Prints a list that arrives in pages, until nobody reads any more. `ifNone` is shown to people if it is empty. */
  async pages<Item>(
    pages: AsyncIterable<Item[]>,
    view: (item: Item) => Text | Text[],
    ifNone?: string,
  ): Promise<void> {
    let isEmpty = true
    for await (const page of pages) {
      if (this.closed.aborted) return
      await this.list(page, () => page.flatMap(view))
      isEmpty &&= page.length === 0
    }
    if (isEmpty && ifNone) await this.list([], () => [ifNone])
  }

  /** JSON lines, whether or not they were asked for. */
  json(items: unknown[]): Promise<void> {
    return this.#write(items.map((item) => JSON.stringify(item)))
  }

  warn(message: string): void {
    this.#report({ warning: { message } }, joined([styled('yellow', 'warning: ', process.stderr), message]))
  }

  /** Prints on stderr, for a command whose stdout carries the bytes of a stream. */
  tell(value: object, forPeople: Text): void {
    this.#report(value, forPeople)
  }

  /** Reports an error, and makes the exit status 1. */
  fail(error: unknown): void {
    this.#fail(reportOf(error), '')
  }

  failLine(line: number, error: ErrorReport, exitCode: number = EXIT.failed): void {
    this.#fail({ ...error, line }, `line ${line}: ${error.code}: `, exitCode)
  }

  /** Sets the exit status, unless a higher one is set already. */
  exitWith(exitCode: number): void {
    process.exitCode = Math.max(Number(process.exitCode ?? 0), exitCode)
  }

  /** A line on the terminal that the next output replaces. */
  progress(message: string): void {
    if (this.#isJson() || !process.stderr.isTTY) return
    process.stderr.write(CLEAR_LINE + inert(message))
    this.#showsProgress = true
  }

  #fail(error: ErrorReport & { line?: number }, prefix: string, exitCode: number = EXIT.failed): void {
    this.#report({ error }, joined([styled('red', 'error: ', process.stderr), prefix, error.message]))
    this.exitWith(exitCode)
  }

  #report(value: unknown, forPeople: Text): void {
    this.#clearProgress()
    process.stderr.write(`${printable(this.#isJson() ? JSON.stringify(value) : forPeople).text}\n`)
  }

  async #write(lines: Text[]): Promise<void> {
    this.#clearProgress()
    if (lines.length === 0 || this.closed.aborted) return
    const text = lines.map((line) => `${printable(line).text}\n`).join('')
    await new Promise((resolve) => process.stdout.write(text, resolve))
  }

  #clearProgress(): void {
    if (this.#showsProgress) process.stderr.write(CLEAR_LINE)
    this.#showsProgress = false
  }
}
