// Knows whether the node is there, says so on the page, and finds it again after a restart.

/** The node sends an event every five seconds, so after this long it has hung. */
const SILENCE_MS = 12_000
const RETRY_MS = 1000

const AWAY =
  'The node is not answering, so this page is out of date. It will reconnect, and your drafts are kept.'
const ENDED =
  'This address no longer works. Run "rookery console" for a new one, after you have copied any draft.'

let events: EventSource | undefined
let timer: number | undefined
let onChange = (): void => {}
export let isOffline = false

function show(trouble: string | undefined): void {
  isOffline = trouble !== undefined
  const state = isOffline ? 'offline' : 'live'
  Object.assign(document.getElementById('link') as HTMLElement, { className: state, textContent: state })
  const banner = document.getElementById('offline') as HTMLElement
  if (banner.textContent !== (trouble ?? ''))
    Object.assign(banner, { hidden: !isOffline, textContent: trouble ?? '' })
}

function after(ms: number, act: () => void): void {
  clearTimeout(timer)
  timer = setTimeout(act, ms)
}

export function lose(): void {
  events?.close()
  if (!isOffline) show(AWAY)
  after(RETRY_MS, reconnect)
}

/** Whatever has the port now must first show that it knows the token. */
async function reconnect(): Promise<void> {
  const challenge = crypto.randomUUID()
  const [token, asked] = [location.pathname.split('/')[1], challenge].map((text) =>
    new TextEncoder().encode(text),
  )
  try {
    const response = await fetch(`/proof?challenge=${challenge}`, {
      referrerPolicy: 'no-referrer',
      signal: AbortSignal.timeout(SILENCE_MS),
    })
    const key = await crypto.subtle.importKey(
      'raw',
      token as BufferSource,
      { name: 'HMAC', hash: 'SHA-256' },
      false,
      ['sign'],
    )
    const proof = new Uint8Array(await crypto.subtle.sign('HMAC', key, asked as BufferSource))
    if ((await response.text()) === btoa(String.fromCharCode(...proof))) return listen()
    show(ENDED)
  } catch {
    show(AWAY)
  }
  lose()
}

function listen(): void {
  events?.close()
  if (document.hidden) return
  events = new EventSource('events')
  after(SILENCE_MS, lose)
  events.addEventListener('error', lose)
  events.addEventListener('message', () => {
    after(SILENCE_MS, lose)
    show(undefined)
    onChange()
  })
}

/** A browser opens only six connections to a server, so a hidden page gives its own up. */
export function watch(listener: () => void): void {
  onChange = listener
  listen()
  document.addEventListener('visibilitychange', () => {
    events?.close()
    clearTimeout(timer)
    if (!document.hidden) void reconnect()
  })
  // Leaving the page ends the stream, which is no sign that the node has gone.
  addEventListener('pagehide', () => events?.close())
  // The browser would replace this page with an error of its own.
  document.addEventListener('click', (event) => {
    const link = (event.target as Element).closest('a')
    if (isOffline && link && !link.hasAttribute('target')) event.preventDefault()
  })
}
