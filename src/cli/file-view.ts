// How files and their progress look to people.
import type { FileInfo, FileProgress, FileShare } from '../features/transfer/files/reports.js'
import { cut } from '../prose/text.js'
import { names } from './names.js'
import { fields, type Text, table } from './terminal.js'

const UNITS = ['B', 'kB', 'MB', 'GB', 'TB']
const SHORT_LENGTH = 22

export function sizeView(bytes: number): string {
  const rounded = Number(bytes.toPrecision(3))
  const power = Math.max(
    0,
    UNITS.findLastIndex((_, index) => rounded >= 1000 ** index),
  )
  return `${rounded / 1000 ** power} ${UNITS[power]}`
}

export function progressView({ phase, bytes, size }: FileProgress): string {
  const doing = phase === 'hashing' ? 'Hashing' : 'Receiving'
  return `${doing} ${Math.floor((100 * bytes) / size)}%, ${sizeView(bytes)} of ${sizeView(size)}`
}

export function fileView({ digest, size, path }: FileInfo, ...more: [string, Text][]): Text[] {
  return fields([['file', path], ['size', sizeView(size)], ['digest', digest], ...more])
}

export function sharesView(shares: FileShare[]): Text[] {
  if (shares.length === 0) return ['No file is shared.']
  const rows = shares.map(({ digest, size, to, path, mailId }) => [
    digest.slice(0, SHORT_LENGTH),
    sizeView(size),
    names.show(to, cut(to, SHORT_LENGTH)),
    mailId ? `attached to ${mailId}` : path,
  ])
  return table(rows, ['digest', 'size', 'to', 'file'])
}
