// Wording that the command line, MCP and the console share. It is plain text, which each of them must still escape.

const SHORT_ID_LENGTH = 8
/**
 * Control characters, line separators, and all that is drawn as nothing (Default_Ignorable_Code_Point).
 * The group is what real text needs: a lone ZWNJ, ZWJ or VS16, or the VS16 and ZWJ inside an emoji.
 */
const UNSAFE = /(?<!\p{DI})(\u200c|\u200d|\ufe0f\u200d?)(?!\p{DI})|[\p{Cc}\p{DI}\u2028\u2029]/gu

/** Spells out whatever could drive a terminal or hide from a reader, as JSON would. So JSON stays the same value. */
export function inert(text: string): string {
  return text.replace(
    UNSAFE,
    (character, needed?: string) =>
      needed ?? character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  )
}

/** The same for a text of several lines, which keeps its line breaks and tabs. */
export function inertLines(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/[^\n\t]+/g, inert)
}

export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text
}

export function counted(count: number, singular: string, plural = `${singular}s`): string {
  return `${count.toLocaleString('en')} ${count === 1 ? singular : plural}`
}

export function shortId(id: string): string {
  return id.replace(/^urn:uuid:/i, '').slice(0, SHORT_ID_LENGTH)
}

/** Local time, to the second. An author can claim a time that no calendar has. */
export function timeView(timestamp: number): string {
  const date = new Date(timestamp)
  return Number.isNaN(date.getTime()) ? `${timestamp} ms` : date.toLocaleString('sv')
}
