import { LIMITS } from '../limits.js'

/** Windows opens a device for these, whatever their extension. */
const DEVICE = /^(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)/i

/** One path segment that is harmless on any system: never hidden, a flag, or a device. */
function safeName(filename: string): { stem: string; extension: string } {
  const name = (filename.split(/[/\\]/).findLast((segment) => /[^.\s]/.test(segment)) ?? '')
    .slice(-1000)
    .toWellFormed()
    .normalize('NFC')
    .replace(/[\p{C}\p{Zl}\p{Zp}<>:"|?*]/gu, '_')
    .replace(/^[.\s-]+|[.\s]+$/g, '')
  const dot = name.lastIndexOf('.')
  const cut = dot > 0 && name.length - dot <= LIMITS.fileExtensionLength ? dot : name.length
  const stem = Buffer.from(name.slice(0, cut))
    .subarray(0, LIMITS.fileStemBytes)
    .toString()
    .replace(/\ufffd$/, '')
  return { stem: DEVICE.test(name) ? `_${stem}` : stem || 'attachment', extension: name.slice(cut) }
}

/** A name on disk for each of a message's files. No two are equal, even where letter case does not count. */
export function safeNames(filenames: string[]): string[] {
  const taken = new Set<string>()
  return filenames.map(safeName).map(({ stem, extension }) => {
    let name = stem + extension
    for (let copy = 1; taken.has(name.toLowerCase()); copy++) name = `${stem} (${copy})${extension}`
    taken.add(name.toLowerCase())
    return name
  })
}
