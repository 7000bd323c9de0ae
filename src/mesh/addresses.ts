import { once } from 'node:events'
import { createServer } from 'node:net'
import { peerIdFromString } from '@libp2p/peer-id'
import { getNetConfig, isLoopback } from '@libp2p/utils'
import { CODE_P2P, type Multiaddr, multiaddr } from '@multiformats/multiaddr'
import { RookeryError } from '../protocol/errors.js'

const TCP_ADDRESS = /^\/(?:ip[46]|dns[46]?)\/[^/]+\/tcp\/\d+(?:\/p2p\/[^/]+)?$/

/** @throws {RookeryError} `invalid_input` unless this is a TCP multiaddr, with or without a peer id. */
export function parseAddress(text: string): Multiaddr {
  try {
    const address = multiaddr(text.trim())
    const peerId = peerIdIn(address)
    if (peerId) peerIdFromString(peerId)
    if (TCP_ADDRESS.test(address.toString())) return address
  } catch {
    // The parser's own words help less than an example.
  }
  throw new RookeryError(
    'invalid_input',
    `${JSON.stringify(text)} is not a TCP multiaddr. One looks like /ip4/127.0.0.1/tcp/4001, and may end in /p2p/PEER_ID.`,
  )
}

export function peerIdIn(address: Multiaddr): string | undefined {
  return address.getComponents().findLast(({ code }) => code === CODE_P2P)?.value
}

/** The address in the form that is remembered and shown, or undefined if we could not dial it. */
export function dialable(address: Multiaddr, peerId: string): string | undefined {
  const text = `${address.decapsulateCode(CODE_P2P)}/p2p/${peerId}`
  return TCP_ADDRESS.test(text) ? text : undefined
}

export function dialableText(text: string, peerId: string): string | undefined {
  try {
    return dialable(multiaddr(text), peerId)
  } catch {
    return undefined
  }
}

export function isLocalOnly(addresses: string[]): boolean {
  return addresses.every((address) => isLoopback(multiaddr(address)))
}

export function portOf(address: string): number | undefined {
  return getNetConfig(multiaddr(address)).port
}

/** The same port on every interface, if `address` is on loopback. */
export function widened(address: string): string {
  const parsed = parseAddress(address)
  if (!isLoopback(parsed)) return address
  const { type, port } = getNetConfig(parsed)
  return `/${type}/${type === 'ip6' ? '::' : '0.0.0.0'}/tcp/${port}`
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
