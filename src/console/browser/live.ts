// Keeps a page up to date. When the node says that something changed, the page is fetched again, and the differences are
// applied. So there is one renderer, on the server, and no markup is built here.
import { isOffline, lose, watch } from './connection.js'
import { handleForms } from './forms.js'
import { show, watchTheOwner } from './showing.js'

/** After a refresh, the page rests for this many times as long as it took. So a slow page cannot keep its node busy. */
const REST = 2
const LONGEST_REST_MS = 5000

const settings = (document.querySelector('main') as HTMLElement).dataset
let isFetching = false
let isStale = false
let polling: number | undefined

async function fetchPage(url: URL): Promise<Document> {
  const response = await fetch(url)
  if (!response.headers.get('content-type')?.includes('html')) throw new Error(response.statusText)
  return new DOMParser().parseFromString(await response.text(), 'text/html')
}

async function update(): Promise<void> {
  const { pinnedUrl } = settings
  const url = new URL(pinnedUrl || location.href, location.href)
  const done = new URLSearchParams(location.search).get('done')
  if (done) url.searchParams.set('done', done)
  const fresh = await fetchPage(url)
  // A form may have led to another page meanwhile.
  if (settings.pinnedUrl === pinnedUrl) show(fresh)
}

async function refresh(): Promise<void> {
  isStale = true
  if (isFetching || 'still' in settings) return
  isFetching = true
  while (isStale && !isOffline) {
    isStale = false
    const startedAt = performance.now()
    await update().catch(lose)
    const restMs = Math.min(REST * (performance.now() - startedAt), LONGEST_REST_MS)
    await new Promise((resolve) => setTimeout(resolve, restMs))
  }
  isFetching = false
  clearTimeout(polling)
  if (Number(settings.refreshMs) > 0 && !document.hidden)
    polling = setTimeout(refresh, Number(settings.refreshMs))
}

handleForms((url) => {
  settings.pinnedUrl = url.href
  return fetchPage(url)
})
// So Back brings the items that were shown, and not the newest.
document.getElementById('content')?.addEventListener('click', ({ target }) => {
  const isLeaving = (target as Element).closest('a:not([target])')
  if (isLeaving && settings.pinnedUrl) history.replaceState(null, '', settings.pinnedUrl)
})
watchTheOwner()
watch(refresh)
