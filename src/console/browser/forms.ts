// Sends forms without leaving the page, so that one which is refused keeps what was typed.
import { isOffline } from './connection.js'
import { dropDraft, restoreDraft, saveDraft, say, typedIn } from './drafts.js'
import { showAtOnce } from './showing.js'

/** Fetches the page that is to take this one's place. */
type Load = (url: URL) => Promise<Document>

const footerBox = (): HTMLTextAreaElement | null => document.querySelector('#footer textarea')

/** Resolves to the next page. */
async function send(form: HTMLFormElement, submitter: HTMLElement | null): Promise<URL> {
  const body = new URLSearchParams([...new FormData(form, submitter)] as string[][])
  const response = await fetch(form.getAttribute('action') as string, {
    method: 'POST',
    headers: { accept: 'application/json' },
    body,
  }).catch(() =>
    Promise.reject(new Error('The node did not answer. Look whether this arrived before you send it again.')),
  )
  if (!response.headers.get('content-type')?.includes('json')) throw new Error(await response.text())
  const { next, error } = await response.json()
  if (error) throw new Error(error)
  dropDraft(form)
  return new URL(next, location.href)
}

/** Back then leads to where the owner came from, and a page that stays the same keeps its place. */
function goTo(next: URL): void {
  if (next.pathname !== location.pathname) location.assign(next)
  else if (next.search !== location.search) location.replace(next)
  else {
    history.replaceState(null, '', next)
    location.reload()
  }
}

/** In a conversation the owner may go straight on typing, so the next page is shown in place. */
async function converse(
  form: HTMLFormElement,
  box: HTMLTextAreaElement,
  sending: Promise<URL>,
  load: Load,
): Promise<void> {
  const sent = box.value
  const next = await sending
  if (box.value.startsWith(sent)) box.value = box.value.slice(sent.length)
  ;(form.elements.namedItem('once') as HTMLInputElement).value = crypto.randomUUID()
  form.ariaBusy = null
  if (next.pathname !== location.pathname) return goTo(next)
  history.replaceState(null, '', next)
  const fresh = await load(next).catch(() => undefined)
  if (fresh) showAtOnce(fresh)
  dropDraft(form)
  const nextBox = footerBox()
  if (!nextBox?.form) return
  if (nextBox !== box) nextBox.value = box.value
  nextBox.focus({ preventScroll: true })
  saveDraft(nextBox.form)
}

async function submit(form: HTMLFormElement, submitter: HTMLElement | null, load: Load): Promise<void> {
  if (isOffline)
    return say(form, 'Nothing was sent, as the node was not answering. Send it again once the page is live.')
  const box = footerBox()
  const locked = box?.form === form ? [] : typedIn(form)
  form.ariaBusy = 'true'
  say(form, '')
  for (const field of locked) field.readOnly = true
  try {
    const sending = send(form, submitter)
    await (box?.form === form ? converse(form, box, sending, load) : sending.then(goTo))
  } catch (error) {
    form.ariaBusy = null
    for (const field of locked) field.readOnly = false
    say(form, (error as Error).message)
  }
}

/** The question that is open closes when Escape is pressed, or the focus leaves it. */
function handleQuestions(): void {
  const open = (): HTMLDetailsElement | null => document.querySelector('.confirm[open]')
  document.addEventListener('keydown', ({ key }) => {
    if (key !== 'Escape') return
    open()?.querySelector('summary')?.focus({ preventScroll: true })
    open()?.removeAttribute('open')
  })
  document.addEventListener('focusin', ({ target }) => {
    const question = open()
    // A click on its text gives the focus to the post around it.
    if (!question?.contains(target as Node) && !(target as Node).contains(question))
      question?.removeAttribute('open')
  })
}

export function handleForms(load: Load): void {
  for (const form of document.querySelectorAll<HTMLFormElement>('form[method=post]')) restoreDraft(form)
  handleQuestions()
  document.addEventListener('submit', (event) => {
    const form = event.target as HTMLFormElement
    const isPost = form.getAttribute('method') === 'post'
    if (isPost || isOffline) event.preventDefault()
    if (isPost && !form.ariaBusy) void submit(form, event.submitter, load)
  })
  document.addEventListener('input', ({ target }) => {
    const form = (target as Element).closest<HTMLFormElement>('form[method=post]')
    if (form) saveDraft(form)
  })
  document.addEventListener('keydown', ({ key, ctrlKey, metaKey, target }) => {
    if (key === 'Enter' && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement)
      target.form?.requestSubmit()
  })
  // The second click of a double click may land on whatever the first has put there.
  document.addEventListener('click', (event) => {
    if (event.detail > 1 && (event.target as Element).closest('button, summary')) event.preventDefault()
  })
  // A page that the browser has kept for Back still has its sent text.
  addEventListener('pageshow', ({ persisted }) => persisted && location.reload())
}
