// On macOS, `fsync` hands data to the drive, which may keep it in a cache that a power cut empties.
// LevelDB 1.20 asks for no more than that. Node's own `fsync` is `F_FULLFSYNC` there, which makes the
// drive write out all that was handed to it before, for any file. So one flush of the store's folder
// covers LevelDB's journal, tables and manifest. On Linux and Windows, LevelDB's own flush does it all.
import { type FSWatcher, watch } from 'node:fs'
import type { Level } from 'level'
import { flushFolder } from './durable-file.js'

/** Whether a write that LevelDB has flushed still needs `flushFolder` before it is acknowledged. */
export function needsFullFlush(): boolean {
  return process.platform === 'darwin'
}

/**
 * LevelDB also rewrites its files by itself: when it opens, and when it compacts in the background.
 * Each time it changes its manifest, so the drive is flushed then, without waiting for the next write.
 */
export function flushAfterCompactions(level: Level): void {
  let watcher: FSWatcher | undefined
  // No caller waits for these. If the drive is failing, the flush of the next write reports that.
  const flush = (): void => void flushFolder(level.location).catch(() => {})

  level.hooks.postopen.add(async () => {
    watcher = watch(level.location, { persistent: false }, (event, name) => {
      // A "rename" is a file that was made or deleted. macOS reports appends to an open file late.
      if (event === 'rename' || name?.startsWith('MANIFEST')) flush()
    }).on('error', flush)
    await flushFolder(level.location)
  })
  level.on('closed', () => {
    watcher?.close()
    flush()
  })
}
