// The URLs by which clients reach the gateway. Clients sign that URL, so it is never taken from a request.
import { hostname, networkInterfaces } from 'node:os'
import { isLoopback } from '../core/http/outbound.js'
import type { Endpoint } from '../node/home/endpoint.js'
import { hostOf } from '../protocol/urls.js'

const LOOPBACK_NAMES = ['127.0.0.1', 'localhost', '::1']

/** The usual one first. */
export function originsAt({ host, port }: Endpoint): string[] {
  return [...new Set(namesOf(host).map((name) => new URL(`http://${hostOf(name)}:${port}`).origin))]
}

function namesOf(host: string): string[] {
  if (host === 'localhost' || isLoopback(host)) return [host, ...LOOPBACK_NAMES]
  if (host !== '0.0.0.0' && host !== '::') return [host]
  const addresses = Object.values(networkInterfaces())
    .flatMap((each) => each ?? [])
    .filter(
      ({ internal, family, scopeid }) => !internal && (family === 'IPv4' || (host === '::' && !scopeid)),
    )
  return [...addresses.map(({ address }) => address), ...LOOPBACK_NAMES, hostname()]
}

export function originFor(host: string | undefined, origins: string[]): string {
  return origins.find((origin) => new URL(origin).host === host?.toLowerCase()) ?? (origins[0] as string)
}
