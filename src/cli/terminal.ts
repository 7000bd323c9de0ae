import { styleText } from 'node:util'
import { inert } from '../prose/text.js'

type Style = Parameters<typeof styleText>[0]

/** Text that is ready for the terminal. Only this module makes it, so nothing reaches one unescaped. */
class Printable {
  readonly text: string
  readonly width: number

  constructor(text: string, width: number) {
    this.text = text
    this.width = width
  }
}

export type { Printable }
export type Text = string | number | Printable

export function printable(text: Text): Printable {
  if (text instanceof Printable) return text
  const safe = inert(String(text))
  return new Printable(safe, safe.length)
}

export function styled(
  style: Style,
  plain: string | number,
  stream: NodeJS.WriteStream = process.stdout,
): Printable {
  const { text, width } = printable(plain)
  return new Printable(stream.isTTY && stream.hasColors() ? styleText(style, text, { stream }) : text, width)
}

export function joined(parts: Text[], separator = ''): Printable {
  const pieces = parts.map(printable)
  const width = pieces.reduce((sum, piece) => sum + piece.width + separator.length, -separator.length)
  return new Printable(pieces.map(({ text }) => text).join(separator), Math.max(0, width))
}

/** Rows with their columns aligned, under a heading if there is one. */
export function table(rows: Text[][], heading?: string[]): Printable[] {
  const cells = [...(heading ? [heading.map((title) => styled('dim', title))] : []), ...rows].map((row) =>
    row.map(printable),
  )
  const widths: number[] = []
  for (const row of cells) {
    for (const [column, { width }] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, width)
  }
  return cells.map((row) => {
    const padded = row.map((cell, column) =>
      column === row.length - 1 ? cell : joined([cell, ' '.repeat((widths[column] ?? 0) - cell.width)]),
    )
    return joined(padded, '  ')
  })
}

/** Labels and their values, aligned. An undefined value is left out, and a list gets a line for each item. */
export function fields(pairs: [string, Text | Text[] | undefined][]): Printable[] {
  const rows = pairs.flatMap(([label, value = []]) =>
    [value].flat().map((each, index) => [styled('dim', index === 0 ? label : ''), each]),
  )
  return table(rows)
}
