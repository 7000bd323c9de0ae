// Fits results into a context window. Sizes are those of the JSON that the client gets.
import { inertLines } from '../prose/text.js'
import { LIMITS } from '../protocol/limits.js'

/** The rest of a result is its cursor and its note. */
export const LIST_BYTES = LIMITS.toolResultBytes - 1024
/** The most bytes of a text that is shown in a list, and of a text that was asked for by itself. */
export const PREVIEW_BYTES = 2000
export const PIECE_BYTES = 12_000

export function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value))
}

/** The longest start of `items` that fits. It is never none, so paging always moves on. */
export function fitting<Item>(items: Item[], room = LIST_BYTES): Item[] {
  let bytes = 0
  const end = items.findIndex((item, index) => {
    bytes += bytesOf(item) + 1
    return index > 0 && bytes > room
  })
  return end === -1 ? items : items.slice(0, end)
}

/** Takes up to `limit` items that fit, from a list that is oldest first: its start if there is a cursor, else its end. */
export function fittingAfter<Item>(items: Item[], after: number | undefined, limit: number): Item[] {
  return after === undefined
    ? fitting(items.toReversed().slice(0, limit)).reverse()
    : fitting(items.slice(0, limit))
}

/** One page, as the member `name` of a result. The list must have at least `offset + limit + 1` items if more remain. */
export function pageOf<Name extends string, Item, Shown>(
  name: Name,
  list: Item[],
  { offset, limit }: { offset: number; limit: number },
  show: (item: Item) => Shown,
  room = LIST_BYTES,
): Record<Name, Shown[]> & { more: boolean; nextOffset: number } {
  const shown = fitting(list.slice(offset, offset + limit).map(show), room)
  const nextOffset = offset + shown.length
  return { ...({ [name]: shown } as Record<Name, Shown[]>), more: nextOffset < list.length, nextOffset }
}

/** As much of a peer's text from `offset` as fits, with nothing left invisible. */
export function pieceOf(
  text: string,
  offset: number,
  room: number,
): { piece: string; more: boolean; nextOffset: number } {
  for (let length = room; ; ) {
    const raw = text.slice(offset, offset + length).replace(/(?<=.)[\ud800-\udbff]$/s, '')
    const piece = inertLines(raw.toWellFormed())
    const bytes = bytesOf(piece)
    if (bytes <= room)
      return { piece, more: offset + raw.length < text.length, nextOffset: offset + raw.length }
    length = Math.floor((raw.length * room) / (bytes + 2))
  }
}

export function clipped(text: string, room: number): string {
  const { piece, more } = pieceOf(text, 0, room)
  return more ? `${piece}…` : piece
}
