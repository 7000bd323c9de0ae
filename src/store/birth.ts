// Tells a store from a copy of it.
//
// The file BIRTH records which inodes the file itself and its folder are. A copy has other inodes, so its
// BIRTH does not describe it. `chown`, `chmod`, hard links and a move within a disk change none of this.
// The file is replaced from time to time, so that an older one which is copied over it does not fit either.
import type { BigIntStats } from 'node:fs'
import { open, readdir, rename, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { jsonIn } from '../protocol/json.js'
import { flushFolder, readIfPresent } from './durable-file.js'

/** More than the times of one file differ by when it is simply written. */
const COPY_GAP_MS = 1000

const birthSchema = z.object({
  /** When this copy of the store came to be, in epoch milliseconds. */
  at: z.int(),
  /** Format 1 took the file's change time for the birth, so its records may name any time from `at` to this. */
  until: z.int(),
  /** Whether it was copied or restored from another store. */
  isCopy: z.boolean(),
})
const inodeSchema = z.object({ number: z.string(), createdNs: z.string().optional() })
const fileSchema = birthSchema.extend({ folder: inodeSchema, file: inodeSchema })

export type Birth = z.output<typeof birthSchema>
type Inode = z.output<typeof inodeSchema>

/** Call it with the store's lock held. `isRestored` says that the store is known to come from a backup. */
export async function establishBirth(folder: string, isRestored: boolean): Promise<Birth> {
  const path = join(folder, 'BIRTH')
  const bytes = await readIfPresent(path)
  if (!bytes || isRestored) return recordBirth(folder, { isCopy: isRestored })

  if (bytes.length === 0) return recordBirth(folder, await birthInFormat1(folder))
  const [folderStats, fileStats] = [await statOf(folder), await statOf(path)]
  const recorded = fileSchema.safeParse(jsonIn(bytes)).data
  const isSame = recorded && describes(recorded.folder, folderStats) && describes(recorded.file, fileStats)
  return recordBirth(folder, isSame ? birthSchema.parse(recorded) : { isCopy: true })
}

/** For a store that has no node yet. */
export async function ensureBirth(folder: string): Promise<void> {
  if (!(await readIfPresent(join(folder, 'BIRTH')))) await recordBirth(folder, { isCopy: false })
}

/** Writes a new BIRTH. A birth with no time is taken to be now, by the file system's clock. */
export async function recordBirth(folder: string, known: Birth | Pick<Birth, 'isCopy'>): Promise<Birth> {
  const draft = join(folder, 'BIRTH.new')
  await rm(draft, { force: true })
  const handle = await open(draft, 'wx', 0o600)
  let birth: Birth
  try {
    const now = Math.floor((await handle.stat()).mtimeMs)
    birth = { at: now, until: now, ...known }
    // After a flush the change times have moved on from the creation times, which `inodeOf` needs.
    await handle.sync()
    await handle.chmod(0o600)
    const inodes = { folder: inodeOf(await statOf(folder)), file: inodeOf(await statOf(draft)) }
    await handle.writeFile(`${JSON.stringify({ ...birth, ...inodes })}\n`)
    await handle.sync()
  } finally {
    await handle.close()
  }
  await rename(draft, join(folder, 'BIRTH'))
  await flushFolder(folder)
  return birth
}

/**
 * The file was empty then, and its change time was the birth. If only `chmod` or the like has moved that, the store
 * is as old as the file's creation. Only on Linux can no copy preserve a creation time, so only there does it count.
 */
async function birthInFormat1(folder: string): Promise<Birth> {
  const file = await stat(join(folder, 'BIRTH'))
  const until = Math.floor(file.ctimeMs)
  if (process.platform !== 'linux' || file.birthtimeMs === 0) return { at: until, until, isCopy: false }

  const created = Math.max((await stat(folder)).birthtimeMs, file.birthtimeMs)
  // A file that was created after it was last written is a copy. LevelDB may be deleting one meanwhile.
  const files = await Promise.all(
    (await readdir(folder)).map((name) => stat(join(folder, name)).catch(() => file)),
  )
  const isCopy =
    created > file.mtimeMs + COPY_GAP_MS ||
    files.some((each) => each.birthtimeMs > each.mtimeMs + COPY_GAP_MS)
  return { at: isCopy ? until : Math.min(Math.floor(created), until), until, isCopy }
}

function statOf(path: string): Promise<BigIntStats> {
  return stat(path, { bigint: true })
}

/** Inode numbers are used again, so the creation time counts too. Where there is none, Node gives 0 or the change time. */
function inodeOf({ ino, birthtimeNs, ctimeNs }: BigIntStats): Inode {
  const isKnown = birthtimeNs !== 0n && birthtimeNs !== ctimeNs
  return { number: String(ino), createdNs: isKnown ? String(birthtimeNs) : undefined }
}

function describes({ number, createdNs }: Inode, { ino, birthtimeNs }: BigIntStats): boolean {
  return number === String(ino) && (createdNs === undefined || createdNs === String(birthtimeNs))
}
