/**
 * Yields page after page from the cursor `start`. That is asked for by the caller, and not at the first
 * `next`, so that what is written right after the call is seen. It ends quietly at `signal` or `closing`.
 */
export function following<Item>(
  start: Promise<number>,
  pageAfter: (cursor: number) => Promise<[items: Item[], next: number]>,
  signal: AbortSignal | undefined,
  closing: AbortSignal,
): AsyncIterableIterator<Item> {
  start.catch(() => {})
  return (async function* (): AsyncGenerator<Item> {
    try {
      for (let cursor = await start; ; ) {
        const [items, next] = await pageAfter(cursor)
        for (const item of items) {
          if (signal?.aborted) return
          yield item
        }
        cursor = next
      }
    } catch (error) {
      if (!signal?.aborted && !closing.aborted) throw error
    }
  })()
}

/** The items of all the pages, in one array. */
export async function allOf<Item>(pages: AsyncIterable<Item[]>): Promise<Item[]> {
  const items: Item[] = []
  for await (const page of pages) items.push(...page)
  return items
}
