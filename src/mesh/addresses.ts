import { once } from 'node:events'
import { createServer } from 'node:net'
import { peerIdFromString } from '@libp2p/peer-id'
import { getNetConfig, isLoopback, isPrivate } from '@libp2p/utils'
import { CODE_P2P, type Multiaddr, multiaddr } from '@multiformats/multiaddr'
import { RookeryError } from '../protocol/errors.js'

/** As the only address to listen on, it opens no port: the node is reached through relays alone. */
export const CIRCUIT = '/p2p-circuit'

const SOCKET = String.raw`/(?:ip[46]|dns[46]?)/[^/]+/tcp/\d+(?:/ws|/wss|/tls/ws)?`
const PEER = '/p2p/[^/]+'
const ADDRESS = new RegExp(`^${SOCKET}(?:${PEER}(?:${CIRCUIT}${PEER})?)?$`)
const LAST_PEER = new RegExp(`${PEER}$`)

/** @throws {RookeryError} `invalid_input` unless this is a TCP, WebSocket or relayed multiaddr. */
export function parseAddress(text: string): Multiaddr {
  try {
    const address = multiaddr(text.trim())
    for (const { code, value = '' } of address.getComponents()) if (code === CODE_P2P) peerIdFromString(value)
    if (ADDRESS.test(address.toString())) return address
  } catch {
    // The parser's own words help less than an example.
  }
  const example = text.includes(CIRCUIT)
    ? `A relayed one looks like /ip4/192.0.2.1/tcp/4001/p2p/RELAY_ID${CIRCUIT}/p2p/PEER_ID.`
    : 'One looks like /ip4/127.0.0.1/tcp/4001, with /ws or /wss after it for a WebSocket, and may end in /p2p/PEER_ID.'
  throw new RookeryError('invalid_input', `${JSON.stringify(text)} is not a node's multiaddr. ${example}`)
}

/** @throws {RookeryError} `invalid_input` unless a node can listen there. */
export function parseListenAddress(text: string): Multiaddr {
  if (text.trim() === CIRCUIT) return multiaddr(CIRCUIT)
  const address = parseOwnAddress(text)
  if (!isTls(address)) return address
  throw new RookeryError(
    'invalid_input',
    `A node serves no TLS, so it cannot listen on ${address}. Listen on /ws behind a proxy, and give the proxy's address to --announce.`,
  )
}

/** @throws {RookeryError} `invalid_input` unless others could dial it. */
export function parseAnnouncedAddress(text: string): Multiaddr {
  const address = parseOwnAddress(text)
  const { host, port } = getNetConfig(address)
  if (port !== 0 && host !== '0.0.0.0' && host !== '::') return address
  throw new RookeryError(
    'invalid_input',
    `Nobody can dial ${address}. Give the host and port that others see.`,
  )
}

function parseOwnAddress(text: string): Multiaddr {
  const address = parseAddress(text)
  if (!relayIn(address)) return address.decapsulateCode(CODE_P2P)
  throw new RookeryError(
    'invalid_input',
    `${address} is a relayed address. Name the relay with --peer, and the node gets its own.`,
  )
}

/** The peer at the far end. */
export function peerIdIn(address: Multiaddr): string | undefined {
  return address.getComponents().findLast(({ code }) => code === CODE_P2P)?.value
}

/** The peer id of the relay, if the address leads through one. */
export function relayIn(address: Multiaddr): string | undefined {
  return /\/p2p\/([^/]+)\/p2p-circuit/.exec(address.toString())?.[1]
}

export function isTls(address: Multiaddr): boolean {
  return address.getComponents().some(({ name }) => name === 'wss' || name === 'tls')
}

export function isWebSocket(address: Multiaddr): boolean {
  return !relayIn(address) && address.getComponents().some(({ name }) => name === 'ws' || name === 'wss')
}

/** The address in the form that is remembered and shown, or undefined if we could not dial it. */
export function dialable(address: Multiaddr, peerId: string): string | undefined {
  const text = `${address.toString().replace(LAST_PEER, '')}/p2p/${peerId}`
  return ADDRESS.test(text) ? text : undefined
}

export function dialableText(text: string, peerId: string): string | undefined {
  try {
    return dialable(multiaddr(text), peerId)
  } catch {
    return undefined
  }
}

/** Sorts first the addresses that work from the most places: public, relayed, private, loopback. */
export function byReach(a: Multiaddr, b: Multiaddr): number {
  const rank = (address: Multiaddr): number => {
    const isRelayed = relayIn(address) !== undefined
    if (isLoopback(address)) return isRelayed ? 4 : 3
    if (isRelayed) return 1
    return isPrivate(address) ? 2 : 0
  }
  return rank(a) - rank(b)
}

export function isLocalOnly(addresses: string[]): boolean {
  return addresses.every((address) => isLoopback(multiaddr(address)))
}

export function portOf(address: string): number | undefined {
  return getNetConfig(multiaddr(address)).port
}

/** The same port and transport on every interface, if `address` is on loopback. */
export function widened(address: string): string {
  if (!isLoopback(multiaddr(address))) return address
  return address.replace(/^\/ip4\/[^/]+/, '/ip4/0.0.0.0').replace(/^\/ip6\/[^/]+/, '/ip6/::')
}

/** Why a server could not listen on `address` just now, if it could not. */
export async function obstacleTo(address: string): Promise<string | undefined> {
  const { host, port } = getNetConfig(parseAddress(address))
  const server = createServer((socket) => socket.destroy())
  try {
    await once(server.listen({ host, port }), 'listening')
    await once(server.close(), 'close')
    return undefined
  } catch (error) {
    return (error as Error).message
  }
}
