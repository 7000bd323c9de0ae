/** Undefined unless it is a URL with one of these schemes, and with no user or password in it. */
export function urlIn(text: unknown, schemes: string[] = ['http', 'https']): URL | undefined {
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined
  return url && schemes.includes(url.protocol.slice(0, -1)) && !url.username && !url.password
    ? url
    : undefined
}

/** An IPv6 address stands in brackets. */
export function hostOf(address: string): string {
  return address.includes(':') ? `[${address}]` : address
}

/** The host of a URL, with no brackets. */
export function bareHostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '')
}
