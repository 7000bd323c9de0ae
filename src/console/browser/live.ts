// Keeps a page up to date. When the node says that something changed, the page is fetched again and its
// live regions are swapped in. So there is one renderer, on the server, and no markup is built here.

const refreshMs = Number(document.body.dataset.refreshMs)
let events: EventSource | undefined
let isFetching = false
let isStale = false

function show(state: 'live' | 'offline'): void {
  const light = document.getElementById('link')
  if (light) Object.assign(light, { className: state, textContent: state })
}

function swapIn(fresh: Document): void {
  const page = document.documentElement
  const wasAtEnd = page.scrollTop > 0 && page.scrollHeight - page.scrollTop - page.clientHeight < 40
  for (const region of document.querySelectorAll('[data-live]')) {
    const next = fresh.getElementById(region.id)
    if (!next || next.isEqualNode(region)) continue
    // Keep the focus where it was, for those who use the keyboard.
    const focused = region.contains(document.activeElement) ? document.activeElement?.outerHTML : undefined
    region.replaceWith(next)
    const stops = [...next.querySelectorAll<HTMLElement>('a, button')]
    stops.find(({ outerHTML }) => outerHTML === focused)?.focus({ preventScroll: true })
  }
  if (wasAtEnd) page.scrollTop = page.scrollHeight
}

async function refresh(): Promise<void> {
  isStale = true
  if (isFetching) return
  isFetching = true
  try {
    while (isStale) {
      isStale = false
      const response = await fetch(location.href)
      if (response.ok) swapIn(new DOMParser().parseFromString(await response.text(), 'text/html'))
    }
  } catch {
    show('offline')
  }
  isFetching = false
}

/** A browser opens only six connections to a server, so a hidden page gives its own up. */
function listen(): void {
  events?.close()
  if (document.hidden) return
  events = new EventSource('events')
  events.addEventListener('error', () => show('offline'))
  events.addEventListener('message', () => {
    show('live')
    void refresh()
  })
}

if (document.querySelector('[data-live]')) {
  listen()
  document.addEventListener('visibilitychange', listen)
  if (refreshMs > 0) setInterval(() => document.hidden || refresh(), refreshMs)
}
