// Brings the page into line with a newer copy of itself, in place, without moving what the owner is reading or pointing at.
import { restoreDraft } from './drafts.js'
import morphdom from './morphdom.js'

/** For this long after the pointer has moved, it may be on its way to something. */
const AIMING_MS = 1000
/** A pointer that has rested on a link for this long holds nothing back any more. */
const RESTING_MS = 4000
/** Nobody can have reacted to a change within this time, so a click was meant for what was there before. */
const REACTION_MS = 500
const RETRY_MS = 250
const CONTROLS = 'a, button, summary'
/** What can be told apart between two copies of a page. */
const KEYED = '[id], a[href]'

const element = (id: string, page = document): HTMLElement => page.getElementById(id) as HTMLElement

let pointer: { x: number; y: number; movedAt: number; isDown: boolean } | undefined
/** The newest copy, while it has to wait. */
let waiting: Document | undefined
/** When a change last put something else under the pointer. */
let replacedAt = -Infinity
/** Posts that were added out of sight. */
const unseen = new Set<Element>()

function keyOf(each: Element): string {
  return each.getAttribute('id') ?? (each.getAttribute('href') as string)
}

function keyedIn(page: Document): Element[] {
  return [...element('content', page).querySelectorAll(KEYED)]
}

function underPointer(): Element | undefined {
  return (pointer && document.elementFromPoint(pointer.x, pointer.y)) ?? undefined
}

/** What a click would now act on. */
function aim(): string | undefined {
  const keyed = underPointer()?.closest(CONTROLS)?.closest(KEYED)
  return keyed ? keyOf(keyed) : undefined
}

/** What the owner is pointing at, has selected, is typing in, or is being asked about. */
function inUse(): Element[] {
  const restedMs = !pointer ? Infinity : pointer.isDown ? 0 : performance.now() - pointer.movedAt
  const selection = getSelection()
  const selected = selection?.isCollapsed ? [] : [selection?.anchorNode, selection?.focusNode]
  return [
    restedMs < AIMING_MS ? underPointer() : restedMs < RESTING_MS ? underPointer()?.closest(CONTROLS) : null,
    ...selected.map((node) => (node instanceof Element ? node : node?.parentElement)),
    document.querySelector('.confirm[open]'),
    document.activeElement?.closest('input, textarea, select'),
  ].filter((each): each is Element => Boolean(each?.parentElement?.closest('#content')))
}

/** Whether anything would come, go or change places, up to the last thing that is in use. */
function wouldDisturb(used: Element[], fresh: Document): boolean {
  const [now, next] = [keyedIn(document), keyedIn(fresh)]
  const isUpTo = (each: Element): boolean =>
    used.some((one) => one === each || one.compareDocumentPosition(each) & Node.DOCUMENT_POSITION_PRECEDING)
  return now
    .slice(0, now.findLastIndex(isUpTo) + 1)
    .some((each, at) => !next[at] || keyOf(next[at]) !== keyOf(each))
}

function morph(id: string, fresh: Document): void {
  // It takes nodes out of the copy that it is given.
  morphdom(element(id), element(id, fresh).cloneNode(true), {
    getNodeKey: (node) => (node instanceof Element ? node.getAttribute('id') : undefined),
    onBeforeElUpdated(old, next): boolean {
      if (old.matches('details')) next.toggleAttribute('open', old.hasAttribute('open'))
      if (old.ariaBusy) next.ariaBusy = old.ariaBusy
      // A field keeps what was typed, and a form its `once`.
      return !old.matches('input, textarea, select, output') && !old.isEqualNode(next)
    },
    onNodeAdded(node): void {
      if (node instanceof HTMLFormElement) restoreDraft(node)
      if (node instanceof Element && node.matches('#posts .post')) unseen.add(node)
    },
  })
}

/** Scrolls by as much as the first of `anchors` that is still there has moved. */
function holdingStill(anchors: Element[], change: () => void): void {
  const tops = anchors.map((each) => each.getBoundingClientRect().top)
  change()
  const at = anchors.findIndex(({ isConnected }) => isConnected)
  const moved = at < 0 ? 0 : (anchors[at] as Element).getBoundingClientRect().top - (tops[at] as number)
  if (moved !== 0) scrollBy(0, moved)
}

/** The marked post comes first, since it is the one that is being answered. At the top of a page, nothing else is held. */
function inSight(): Element[] {
  const isInSight = ({ top }: DOMRect): boolean => top >= 0 && top < innerHeight
  const others = scrollY > 0 ? document.querySelectorAll('#content :is(.post, .card, .rows > li > [id])') : []
  return [...document.querySelectorAll('.chosen'), ...others].filter((each) =>
    isInSight(each.getBoundingClientRect()),
  )
}

function showWaiting(isForced = false): void {
  const fresh = waiting
  const used = isForced ? [] : inUse()
  const isOnButton = !isForced && aim() === 'more' && performance.now() - (pointer?.movedAt ?? 0) < RESTING_MS
  if (fresh && !isOnButton && !wouldDisturb(used, fresh)) {
    const aimed = aim()
    waiting = undefined
    holdingStill([...used, ...inSight()], () => {
      morph('content', fresh)
      if (element('footer') && element('footer', fresh)) morph('footer', fresh)
      else if (element('footer', fresh)) element('content').after(element('footer', fresh))
      else element('footer')?.remove()
    })
    if (!isForced && aim() !== aimed) replacedAt = performance.now()
    document.title = fresh.title
    Object.assign(
      (document.querySelector('main') as HTMLElement).dataset,
      fresh.querySelector('main')?.dataset,
    )
  }
  sayWhatIsMore()
}

function sayWhatIsMore(): void {
  const bottom = element('footer')?.getBoundingClientRect().top ?? innerHeight
  for (const post of unseen) {
    const { top, bottom: end } = post.getBoundingClientRect()
    if (!post.isConnected || (end > 0 && top < bottom - 24)) unseen.delete(post)
  }
  const posts = unseen.size === 1 ? '1 new post' : `${unseen.size} new posts`
  const textContent = waiting ? 'Show the changes' : posts
  const more = element('more')
  more.hidden = !waiting && unseen.size === 0
  if (more.textContent !== textContent) more.textContent = textContent
}

export function show(fresh: Document): void {
  waiting = fresh
  // These never wait, as they say how things stand.
  for (const id of ['menu', 'newer', 'tiles'])
    if (element(id) && element(id, fresh)) holdingStill(inUse(), () => morph(id, fresh))
  showWaiting()
}

/** Shows a page as if it had just been opened. */
export function showAtOnce(fresh: Document): void {
  show(fresh)
  showWaiting(true)
  document.querySelector('[autofocus]')?.scrollIntoView({ block: 'nearest' })
  sayWhatIsMore()
}

export function watchTheOwner(): void {
  for (const type of ['pointermove', 'pointerdown', 'pointerup'] as const) {
    addEventListener(type, ({ clientX: x, clientY: y, buttons }) => {
      if (x !== pointer?.x || y !== pointer.y) replacedAt = -Infinity
      pointer = { x, y, movedAt: performance.now(), isDown: buttons > 0 }
    })
  }
  // A finger also leaves, after each touch.
  document.documentElement.addEventListener('pointerleave', () => {
    pointer = undefined
  })
  document.addEventListener('click', (event) => {
    if (event.detail > 0 && performance.now() - replacedAt < REACTION_MS) event.preventDefault()
  })
  addEventListener('scroll', sayWhatIsMore)
  setInterval(() => waiting && showWaiting(), RETRY_MS)
  element('more').addEventListener('click', () => {
    showWaiting(true)
    const newest = [...unseen].at(-1)
    unseen.clear()
    newest?.scrollIntoView({ block: 'center' })
    sayWhatIsMore()
  })
}
