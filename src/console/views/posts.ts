// One post, wherever it is shown.
import { html } from 'hono/html'
import { COPIES_MAY_REMAIN, gistOf, isEdited, newestOf, partsOf } from '../../prose/posts.js'
import { isAmendable } from '../../protocol/amendments.js'
import { identityOf } from '../../protocol/identity.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import { adviceOnPrivate } from '../../protocol/plain-text.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { confirmed } from './forms.js'
import { agent, badge, byline, href, time, words } from './parts.js'
import { preview, whole } from './rich-text.js'

export interface PostOptions {
  /** It is marked, and the page opens at it. */
  isChosen?: boolean
  /** It is not cut short. Only the thread's page does that. */
  isWhole?: boolean
  /** Goes into the line above the text. */
  aside?: Content
  /** The words of the link to its thread. */
  linkText?: string
}

export function post(visit: Visit, entry: Entry, options: PostOptions = {}): Html {
  const { isChosen, isWhole, aside, linkText = 'Reply' } = options
  const { envelope, senderPublicKey, storedSeq: at, retracts } = entry
  const { channel, type } = envelope
  const thread = href('thread', { name: channel, at })
  const head = byline(
    agent(visit, identityOf(senderPublicKey).did),
    time(envelope.timestamp),
    type !== 'intel' && badge(retracts ? 'retracted a post' : words(type)),
    isEdited(entry) && badge('edited'),
    aside,
    !isWhole && html`<a href="${thread}">${linkText}</a>`,
    mayRetract(visit, entry) &&
      confirmed(
        'retract',
        { channel, at },
        'Retract',
        html`Retract the post that ${words(visit.names.show(envelope.sender, 'was'))} made at ${time(envelope.timestamp)}? This cannot be undone. ${COPIES_MAY_REMAIN}`,
      ),
  )
  const step = ledgerEntryOf(envelope)
  const parts = retracts ? [] : partsOf(newestOf(entry))
  const body = step
    ? html`<p><a href="${href(step.kind, { id: step.id })}">${words(gistOf(envelope))}</a></p>`
    : parts.map((part) => (isWhole ? whole(visit, part, 'thread') : preview(part, thread)))
  const marks = isChosen ? html`class="post chosen" tabindex="-1" autofocus` : html`class="post"`
  return html`<article id="${thread}" ${marks}>${head}${body}</article>`
}

function mayRetract({ status, isAdmin }: Visit, { envelope: { sender, type, channel } }: Entry): boolean {
  return (isAdmin || sender === status.agentId) && isAmendable(type) && !adviceOnPrivate(channel)
}
