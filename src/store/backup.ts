import { Database, type Pair } from './database.js'
import { closeLevel, markRewound, openLevel, prepareFolder } from './folder.js'

/** Writes rows into a new store, and marks it as a copy of how another stood at `takenAt`. */
export async function writeCopy(
  pages: AsyncIterable<Pair[]>,
  folder: string,
  takenAt: number,
  signal?: AbortSignal,
): Promise<void> {
  await prepareFolder(folder)
  await markRewound(folder, takenAt)
  const level = await openLevel(folder)
  try {
    const db = new Database(level)
    for await (const rows of pages) {
      signal?.throwIfAborted()
      await db.putAll(rows)
    }
  } finally {
    await closeLevel(level)
  }
}
