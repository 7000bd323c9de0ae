// Fetches an attachment by reference. The URL is a stranger's, so it may lead only to public addresses.
import { createHash } from 'node:crypto'
import { rename, rm, writeFile } from 'node:fs/promises'
import type { IncomingMessage } from 'node:http'
import { dirname } from 'node:path'
import { within } from '../../core/async/deadline.js'
import { env } from '../../core/env.js'
import { isPublic, request } from '../../core/http/outbound.js'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { flushFolder } from '../../store/durable-file.js'

export interface Download {
  url: string
  digest: string
  size: number | null
  path: string
  allowPrivate: boolean
  signal: AbortSignal
}

/**
 * Resolves to the file's size. Nothing is left at `path` unless it matches the digest.
 * @throws {RookeryError} `fetch_failed` or `digest_mismatch`.
 */
export async function download(wanted: Download): Promise<number> {
  const { url, digest, size, path, allowPrivate, signal: given } = wanted
  const [, algorithm, expected] = /^(sha256|sha384|sha512):([0-9a-f]+)$/.exec(digest.toLowerCase()) ?? []
  if (!algorithm)
    throw new RookeryError('fetch_failed', 'Only a sha256, sha384 or sha512 digest can vouch for a file.')
  const most = Math.min(size ?? Infinity, LIMITS.fetchedBytes)
  const draft = `${dirname(path)}/.${env.randomUUID()}.tmp`
  const hash = createHash(algorithm)
  let length = 0

  async function* counted(response: IncomingMessage): AsyncGenerator<Buffer> {
    for await (const chunk of response) {
      length += chunk.length
      if (length > most) throw new Error(`it has more than ${most} bytes`)
      hash.update(chunk)
      yield chunk
    }
  }

  try {
    await within(LIMITS.fetchMs, given, async (signal) => {
      const response = await follow(new URL(url), allowPrivate, signal)
      await writeFile(draft, counted(response), { mode: 0o600, flush: true })
    })
    if (hash.digest('hex') !== expected)
      throw new RookeryError('digest_mismatch', `What ${url} gave does not match its digest.`)
    await rename(draft, path)
    await flushFolder(dirname(path))
    return length
  } catch (error) {
    given.throwIfAborted()
    throw error instanceof RookeryError
      ? error
      : new RookeryError('fetch_failed', `Cannot fetch ${url}: ${messageOf(error)}.`)
  } finally {
    await rm(draft, { force: true })
  }
}

async function follow(start: URL, allowPrivate: boolean, signal: AbortSignal): Promise<IncomingMessage> {
  const objectionTo = (address: string): string | undefined =>
    allowPrivate || isPublic(address)
      ? undefined
      : 'is not a public address. If you trust the sender, allow that with --allow-private'
  let url = start
  for (let redirects = 0; redirects <= LIMITS.fetchRedirects; redirects++) {
    const response = await request(url, { objectionTo, signal })
    const { statusCode = 0, headers } = response
    if (statusCode === 200) return response
    response.destroy()
    if (statusCode < 300 || statusCode >= 400 || !headers.location)
      throw new Error(`the server answered ${statusCode}`)
    url = new URL(headers.location, url)
  }
  throw new Error(`more than ${LIMITS.fetchRedirects} redirects`)
}
