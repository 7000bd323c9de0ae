// Power loss, for a store. A node notes how much of each LevelDB journal has been flushed, and once it
// is dead, the rest is cut off. LevelDB flushes its other files before it relies on them.
import { appendFileSync, readdirSync, readFileSync, statSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import type { Random } from '../../simulator/random.js'

const notesOf = (store: string): string => `${store}.flushed`

/** Oldest first. */
function journalsIn(store: string): string[] {
  return readdirSync(store)
    .filter((name) => /^\d+\.log$/.test(name))
    .sort()
}

/** Call it after a write with `sync`, and before any other write starts. */
export function noteFlush(store: string): void {
  const journal = journalsIn(store).at(-1) as string
  appendFileSync(notesOf(store), `${journal} ${statSync(join(store, journal)).size}\n`)
}

/** Half the time some of the unflushed bytes survive, which tears a record. Returns how many were lost. */
export function loseUnflushed(store: string, random: Random): number {
  const notes = readFileSync(notesOf(store), { encoding: 'utf8', flag: 'a+' })
  const flushed = new Map(notes.split('\n').map((line) => line.split(' ') as [string, string]))
  let lost = 0
  for (const journal of journalsIn(store)) {
    const path = join(store, journal)
    const { size } = statSync(path)
    const safe = Number(flushed.get(journal) ?? 0)
    const kept = random.oneIn(2) ? safe : random.between(safe, Math.max(safe, size - 1))
    truncateSync(path, kept)
    lost += size - kept
  }
  return lost
}
