// How files look to people.
import type { FileInfo, FileShare } from '../features/transfer/files/reports.js'
import { sizeView } from '../prose/sizes.js'
import { cut } from '../prose/text.js'
import { names } from './names.js'
import { fields, type Text, table } from './terminal.js'

const SHORT_LENGTH = 22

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
