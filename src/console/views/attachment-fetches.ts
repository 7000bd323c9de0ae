// The attachments that the console has asked its node to fetch. A fetch goes on after the form that began it has been answered.
import type { Link } from '../../control/link.js'
import type { FileProgress } from '../../features/transfer/files/reports.js'
import { RookeryError, reportOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'

export interface Fetch {
  progress?: FileProgress
  /** Why it has ended without the file. */
  failure?: string
}

const FETCHES = new WeakMap<Link, Map<string, Fetch>>()

function fetchesOf(link: Link): Map<string, Fetch> {
  const fetches = FETCHES.get(link) ?? new Map()
  FETCHES.set(link, fetches)
  return fetches
}

/** Undefined if none was begun, or it has succeeded. */
export function fetchOf(link: Link, cursor: number, filename: string): Fetch | undefined {
  return fetchesOf(link).get(`${cursor} ${filename}`)
}

export function isRunning(fetch: Fetch | undefined): boolean {
  return fetch !== undefined && fetch.failure === undefined
}

/** @throws {RookeryError} `busy`. */
export function startFetch(link: Link, cursor: number, filename: string): void {
  const [fetches, key] = [fetchesOf(link), `${cursor} ${filename}`]
  if (isRunning(fetches.get(key))) return
  if (fetches.size >= LIMITS.fileDownloads)
    for (const [other, each] of fetches) if (!isRunning(each)) fetches.delete(other)
  if (fetches.size >= LIMITS.fileDownloads)
    throw new RookeryError('busy', `${LIMITS.fileDownloads} files are on their way. Wait for one of them.`)
  const fetch: Fetch = {}
  fetches.set(key, fetch)
  link
    .call('mail.fetch', { id: `#${cursor}`, filename }, undefined, (progress) => {
      fetch.progress = progress as FileProgress
    })
    .then(
      () => fetches.delete(key),
      (error) => {
        fetch.failure = reportOf(error).message
      },
    )
}
