// Plain files, in memory. Each write is durable at once.
import type { HomeFiles } from '../../dist/core/parts.js'
import { RookeryError } from '../../dist/protocol/errors.js'

export function filesIn(texts: Map<string, string>): HomeFiles {
  return {
    isOnDisk: false,
    read: async (path) => (texts.has(path) ? Buffer.from(texts.get(path) as string) : undefined),
    async create(path, text): Promise<void> {
      if (texts.has(path)) throw new RookeryError('file_exists', `${path} exists.`)
      let whole = ''
      for await (const piece of typeof text === 'string' ? [text] : text) whole += piece
      texts.set(path, whole)
    },
    write: async (path, text) => void texts.set(path, text),
    remove: async (path) => void texts.delete(path),
  }
}
