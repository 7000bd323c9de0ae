// The size of a file, and how much of it has come.
import type { FileProgress } from '../features/transfer/files/reports.js'

const UNITS = ['B', 'kB', 'MB', 'GB', 'TB']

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
