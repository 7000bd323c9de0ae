export const LOOPBACK = '127.0.0.1'

export interface Endpoint {
  host: string
  port: number
}

/** Reads `[HOST:]PORT`. An IPv6 host stands in brackets, and with none it is loopback. */
export function endpointOf(text: string): Endpoint | undefined {
  const [, inBrackets, bare, port] =
    /^(?:(?:\[([\da-f:.]+)\]|([\w.-]+)):)?(\d{1,5})$/i.exec(text.trim()) ?? []
  return Number(port) <= 65_535 ? { host: inBrackets ?? bare ?? LOOPBACK, port: Number(port) } : undefined
}
