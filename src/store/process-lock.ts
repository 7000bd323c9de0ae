// A lock between processes, which the system frees when its holder dies. Node has no call for one, but LevelDB takes one on its folder.
import { Level } from 'level'
import { codeOf } from '../protocol/errors.js'

/** Resolves to the function that frees the lock, or to undefined if another process has it. A process must not ask twice. */
export async function tryLock(folder: string): Promise<(() => Promise<void>) | undefined> {
  const level = new Level(folder)
  try {
    await level.open()
    return (): Promise<void> => level.close()
  } catch (error) {
    if (error instanceof Error && codeOf(error.cause) === 'LEVEL_LOCKED') return undefined
    throw error
  }
}
