// The store's folder: LevelDB's lock on it, and the plain files that stand beside LevelDB's own.
import { existsSync } from 'node:fs'
import { readdir, realpath, rename, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { codeOf, messageOf, RookeryError } from '../protocol/errors.js'
import { decodeText } from '../protocol/json.js'
import { damaged, type RawLevel, rawLevel } from './database.js'
import { readIfPresent, replaceFile } from './durable-file.js'
import { checkFormat } from './format.js'

/** A second attempt from the same process would release LevelDB's file lock, so it is stopped here. */
const openFolders = new Set<string>()

/** Where a repair builds the store that is to replace this one. */
export function successorOf(folder: string): string {
  return `${folder}.new`
}

/** Makes the folder if need be, and checks its format. */
export async function prepareFolder(folder: string): Promise<void> {
  // A repair was stopped between its two renames.
  if (!existsSync(folder) && existsSync(successorOf(folder))) await rename(successorOf(folder), folder)
  await checkFormat(folder)
}

/** @throws {RookeryError} `already_running`, `store_damaged` or `store_failed`. */
export async function openLevel(folder: string): Promise<RawLevel> {
  const location = await realpath(folder)
  const names = await readdir(location)
  // With its CURRENT file lost, LevelDB would start afresh and delete the tables.
  const hasData = names.some((name) => /\.(?:ldb|log)$/.test(name))
  if (hasData && !names.includes('CURRENT')) throw damaged('its file CURRENT is missing')
  if (openFolders.has(location)) throw inUse(folder)
  openFolders.add(location)
  const level = rawLevel(location)
  try {
    await level.open()
    return level
  } catch (error) {
    openFolders.delete(location)
    const cause = error instanceof Error && error.cause ? error.cause : error
    if (codeOf(cause) === 'LEVEL_LOCKED') throw inUse(folder)
    if (codeOf(cause) === 'LEVEL_CORRUPTION' || /MANIFEST.*No such file/.test(messageOf(cause)))
      throw damaged(messageOf(cause), cause)
    throw doesNotOpen(folder, cause)
  }
}

export async function closeLevel(level: RawLevel): Promise<void> {
  await level.close()
  openFolders.delete(level.location)
}

/**
 * Whether acknowledged writes are missing from a store that has just been opened. LevelDB passes over
 * a damaged part of its journal, and tells only its LOG file, once. So the finding is written down.
 */
export async function hasLostWrites(folder: string, isBehindWatermark: boolean): Promise<boolean> {
  const hasDropped = (await readIfPresent(join(folder, 'LOG')))?.includes(': dropping ')
  if (isBehindWatermark || hasDropped) await markDamaged(folder)
  return existsSync(join(folder, 'DAMAGED'))
}

/** From then on, it opens only for a repair. */
export function markDamaged(folder: string): Promise<void> {
  return replaceFile(join(folder, 'DAMAGED'), '')
}

/** Marks a store as a copy of another as it was at some time. */
export function markRewound(folder: string, takenAt: number): Promise<void> {
  return replaceFile(join(folder, 'TAKEN'), `${takenAt}\n`)
}

/** The time of that mark, if there is one. */
export async function rewoundAt(folder: string): Promise<number | undefined> {
  const bytes = await readIfPresent(join(folder, 'TAKEN'))
  return bytes && (Number(decodeText(bytes)) || 0)
}

export function forgetRewind(folder: string): Promise<void> {
  return rm(join(folder, 'TAKEN'))
}

export function doesNotOpen(folder: string, cause: unknown): RookeryError {
  return new RookeryError('store_failed', `The store in ${folder} does not open: ${messageOf(cause)}`, {
    cause,
  })
}

function inUse(folder: string): RookeryError {
  return new RookeryError('already_running', `Another node is starting or stopping, and holds ${folder}.`)
}
