// Fetches an attachment by reference. The URL is a stranger's, so it may lead only to public addresses.
import { createHash, randomUUID } from 'node:crypto'
import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { rename, rm, writeFile } from 'node:fs/promises'
import { get as httpGet, type IncomingMessage } from 'node:http'
import { get as httpsGet } from 'node:https'
import { BlockList, type LookupFunction } from 'node:net'
import { dirname } from 'node:path'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { flushFolder } from '../../store/durable-file.js'

const NOT_PUBLIC = new BlockList()
for (const subnet of [
  '0.0.0.0/8',
  '10.0.0.0/8',
  '100.64.0.0/10',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '172.16.0.0/12',
  '192.0.0.0/24',
  '192.168.0.0/16',
  '198.18.0.0/15',
  '224.0.0.0/3',
  '::/96',
  '64:ff9b::/32',
  '2001::/32',
  '2002::/16',
  'fc00::/6',
]) {
  const [address = '', bits] = subnet.split('/')
  NOT_PUBLIC.addSubnet(address, Number(bits), address.includes(':') ? 'ipv6' : 'ipv4')
}

/** An IPv4 address inside an IPv6 one is judged as itself. */
export function isPublic(address: string): boolean {
  return !NOT_PUBLIC.check(address, address.includes(':') ? 'ipv6' : 'ipv4')
}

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
export async function download({
  url,
  digest,
  size,
  path,
  allowPrivate,
  signal: given,
}: Download): Promise<number> {
  const [, algorithm, expected] = /^(sha256|sha384|sha512):([0-9a-f]+)$/.exec(digest.toLowerCase()) ?? []
  if (!algorithm)
    throw new RookeryError('fetch_failed', 'Only a sha256, sha384 or sha512 digest can vouch for a file.')
  const most = Math.min(size ?? Infinity, LIMITS.fetchedBytes)
  const signal = AbortSignal.any([given, AbortSignal.timeout(LIMITS.fetchMs)])
  const draft = `${dirname(path)}/.${randomUUID()}.tmp`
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
    await writeFile(draft, counted(await follow(new URL(url), allowPrivate, signal)), {
      mode: 0o600,
      flush: true,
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
  let url = start
  for (let redirects = 0; redirects <= LIMITS.fetchRedirects; redirects++) {
    const response = await request(url, allowPrivate, signal)
    const { statusCode = 0, headers } = response
    if (statusCode === 200) return response
    response.destroy()
    if (statusCode < 300 || statusCode >= 400 || !headers.location)
      throw new Error(`the server answered ${statusCode}`)
    url = new URL(headers.location, url)
  }
  throw new Error(`more than ${LIMITS.fetchRedirects} redirects`)
}

/** The name is resolved once, so the addresses that were judged are the ones that are dialled. */
async function request(url: URL, allowPrivate: boolean, signal: AbortSignal): Promise<IncomingMessage> {
  if (url.protocol !== 'http:' && url.protocol !== 'https:')
    throw new Error('only http and https are fetched')
  const addresses = await lookup(url.hostname.replace(/^\[|\]$/g, ''), { all: true })
  if (!allowPrivate && !addresses.every(({ address }) => isPublic(address))) {
    throw new Error(
      `${url.hostname} is not a public address. If you trust the sender, allow that with --allow-private`,
    )
  }
  const pinned: LookupFunction = (_name, _options, done) => done(null, addresses)
  const options = {
    signal,
    agent: false,
    lookup: pinned,
    autoSelectFamily: true,
    timeout: LIMITS.streamSilenceMs,
  }
  const outgoing = (url.protocol === 'https:' ? httpsGet : httpGet)(url, options)
  // A later failure reaches the caller through the response.
  outgoing.on('error', () => {}).on('timeout', () => outgoing.destroy(new Error('the server went silent')))
  const [response] = await once(outgoing, 'response')
  return response
}
