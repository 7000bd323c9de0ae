import type { ReadOptions } from '../core/channels/library.js'

/** The pages, and then each item that arrives after them. A `limit` after a cursor counts both. */
export async function* followed<Item>(
  pages: AsyncIterable<Item[]>,
  follow: (last: Item | undefined) => AsyncIterable<Item>,
  { after, limit = Infinity }: ReadOptions,
): AsyncGenerator<Item[]> {
  let left = after === undefined ? Infinity : limit
  let last: Item | undefined
  for await (const page of pages) {
    yield page
    last = page.at(-1) ?? last
    left -= page.length
  }
  if (left === 0) return
  for await (const item of follow(last)) {
    yield [item]
    if (--left === 0) return
  }
}
