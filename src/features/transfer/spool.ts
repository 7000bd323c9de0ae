import { mkdir, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { env } from '../../core/env.js'
import { pathIn } from '../../core/home/paths.js'
import { asRookeryError } from '../../protocol/errors.js'
import { flushFolder } from '../../store/durable-file.js'

/** Puts bytes in a file, and gives its path. */
export type Spool = (data: Uint8Array | AsyncIterable<Uint8Array>) => Promise<string>

/**
 * Hands the node bytes that are too many for a request, as files in its home. They are removed when `use`
 * ends, or else at the node's next start.
 */
export async function withSpool<Result>(
  home: string,
  use: (spool: Spool) => Promise<Result>,
): Promise<Result> {
  const paths: string[] = []
  try {
    return await use(async (data) => {
      const folder = pathIn(home, 'copies')
      const path = join(folder, `${env.randomUUID()}.tmp`)
      paths.push(path)
      try {
        if (await mkdir(folder, { recursive: true, mode: 0o700 })) await flushFolder(home)
        await writeFile(path, data, { mode: 0o600 })
      } catch (error) {
        throw asRookeryError(error)
      }
      return path
    })
  } finally {
    for (const path of paths) await rm(path, { force: true })
  }
}
