// HTTP requests to a URL that must not lead into this machine's own network.
import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { request as httpRequest, type IncomingMessage } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { BlockList, isIP, type LookupFunction } from 'node:net'
import { messageOf } from '../../protocol/errors.js'
import { isJsonObject, type JsonObject, jsonIn } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { bareHostOf } from '../../protocol/urls.js'

function listOf(subnets: string): (address: string) => boolean {
  const familyOf = (address: string): 'ipv4' | 'ipv6' => (address.includes(':') ? 'ipv6' : 'ipv4')
  const list = new BlockList()
  for (const subnet of subnets.trim().split(/\s+/)) {
    const [address = '', bits] = subnet.split('/')
    list.addSubnet(address, Number(bits), familyOf(address))
  }
  return (address) => list.check(address, familyOf(address))
}

const isReserved = listOf(`
  0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
  192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
  ::/96 ::ffff:0:0:0/96 64:ff9b::/32 2001::/32 2001:db8::/32 2002::/16 fc00::/6
`)

export const isLoopback = listOf('127.0.0.0/8 ::1/128')

/** An IPv4 address inside an IPv6 one is judged as itself. */
export function isPublic(address: string): boolean {
  return isIP(address) !== 0 && !isReserved(address)
}

export interface Outbound {
  /** Why an address may not be dialled, if it may not. */
  objectionTo(address: string): string | undefined
  signal: AbortSignal
  /** Makes it a POST. */
  body?: string
  headers?: Record<string, string>
}

/** The name is resolved once, so the addresses that were judged are the ones dialled. No redirect is followed. */
export async function request(
  url: URL,
  { objectionTo, signal, body, headers }: Outbound,
): Promise<IncomingMessage> {
  if (url.protocol !== 'http:' && url.protocol !== 'https:')
    throw new Error('only http and https are fetched')
  const addresses = await lookup(bareHostOf(url), { all: true })
  const objection = addresses.map(({ address }) => objectionTo(address)).find(Boolean)
  if (objection) throw new Error(`${url.hostname} ${objection}`)

  const pinned: LookupFunction = (_name, _options, done) => done(null, addresses)
  const options = {
    method: body === undefined ? 'GET' : 'POST',
    headers,
    signal,
    agent: false,
    lookup: pinned,
    autoSelectFamily: true,
    timeout: LIMITS.streamSilenceMs,
  }
  const outgoing = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, options).end(body)
  // A later failure reaches the caller through the response.
  outgoing.on('error', () => {}).on('timeout', () => outgoing.destroy(new Error('the server went silent')))
  const [response] = await once(outgoing, 'response')
  return response
}

/** Undefined if the body is not JSON. */
export async function readJson(body: AsyncIterable<Uint8Array>, mostBytes: number): Promise<unknown> {
  const chunks: Uint8Array[] = []
  let length = 0
  for await (const chunk of body) {
    length += chunk.length
    if (length > mostBytes) throw new Error(`its answer has more than ${mostBytes} bytes`)
    chunks.push(chunk)
  }
  return jsonIn(Buffer.concat(chunks))
}

export function membersOf(answer: unknown): JsonObject {
  return isJsonObject(answer) ? answer : {}
}

/** Why a request failed. Node and `fetch` wrap that in errors which say nothing. */
export function troubleOf(error: unknown): string {
  const inner = error instanceof AggregateError ? error.errors[0] : (error as Error | undefined)?.cause
  return inner ? troubleOf(inner) : messageOf(error)
}
