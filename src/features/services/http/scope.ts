// Which requests and URLs belong to an exposed URL.

/** A service, and what stands before it, may decode a path more than once. */
const DECODINGS = 3
const ESCAPE = /%([0-9a-f]{2})/gi
/** Some servers drop a segment's parameters, trailing dots, or whatever follows a decoded `?` or `#`. */
const PARENT_SEGMENT = /(?:^|[/\\])\.{2,}(?:$|[/\\;?#])/
/** Names by which a service calls its own machine. */
const THIS_MACHINE = /^(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])$/

/** Whether any server could read this path as leading upwards, or to another host. A path is refused, and never mended. */
export function mayEscape(path: string): boolean {
  let decoded = path
  for (let round = 0; round < DECODINGS; round++)
    decoded = decoded.replace(ESCAPE, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)))
  const visible = decoded.replaceAll('\0', '/').replace(/\s/g, '')
  return (
    path.includes('#') ||
    decoded.search(ESCAPE) >= 0 ||
    /^\/[/\\]/.test(visible) ||
    PARENT_SEGMENT.test(visible)
  )
}

/** The path of the exposed URL, with no slash at its end. */
export function basePathOf({ pathname }: URL): string {
  return pathname.replace(/\/$/, '')
}

export function isUnder(path: string, exposed: URL): boolean {
  return `${path}/`.startsWith(`${basePathOf(exposed)}/`)
}

export function isSameServer(url: URL, exposed: URL): boolean {
  const areLocal = THIS_MACHINE.test(url.hostname) && THIS_MACHINE.test(exposed.hostname)
  return (
    url.protocol === exposed.protocol &&
    url.port === exposed.port &&
    (areLocal || url.hostname === exposed.hostname)
  )
}

export function atOrigin(origin: string, { pathname, search, hash }: URL): string {
  return origin + pathname + search + hash
}

/** Moves an absolute URL of the service's own server to the forward's origin. Any other text stays as it is. */
export function throughForward(text: string, exposed: URL, origin: string): string {
  const url =
    /^(?:https?:)?\/\/\S+$/i.test(text) && URL.canParse(text, exposed.href) && new URL(text, exposed)
  return url && isSameServer(url, exposed) ? atOrigin(origin, url) : text
}
