// Entries, nested under the ones that they answer.
import { html } from 'hono/html'
import { gistOf, isEdited, isTalk, newestOf, oncePerPost } from '../../prose/posts.js'
import { counted } from '../../prose/text.js'
import { identityOf } from '../../protocol/identity.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { messageKey } from '../../protocol/swarmrelay/names.js'
import { parentOf } from '../../protocol/swarmrelay/references.js'
import type { Html, Visit } from '../visit.js'
import { agent, badge, byline, type Content, href, time, words } from './parts.js'

/** A longer post is whole only on its own page. */
const PREVIEW_LENGTH = 2000
/** Deeper replies are indented no further. */
const DEEPEST = 4

export function post(visit: Visit, entry: Entry, isChosen = false, aside?: Content): Html {
  const { envelope, senderPublicKey, storedSeq, retracts } = entry
  const { agentId, did } = identityOf(senderPublicKey)
  const ledgerEntry = ledgerEntryOf(envelope)
  const gist = gistOf(newestOf(entry))
  const text = words(gist, isChosen ? Infinity : PREVIEW_LENGTH)
  const thread = href('thread', { name: envelope.channel, at: storedSeq })
  return html`<article class="post ${isChosen ? 'chosen' : ''}">
    ${byline(agent(visit, agentId, did), time(envelope.timestamp), envelope.type !== 'intel' && badge(retracts ? 'retracted a post' : words(envelope.type)), isEdited(entry) && badge('edited'), aside, !isChosen && html`<a href="${thread}">${gist.length > PREVIEW_LENGTH ? 'Read all' : 'Reply'}</a>`)}
    <p class="text">${ledgerEntry ? html`<a href="${href(ledgerEntry.kind, { id: ledgerEntry.id })}">${text}</a>` : text}</p>
  </article>`
}

/** Ballots, claims and receipts are only counted: their poll or task shows what they came to. */
export function threads(visit: Visit, entries: Entry[], chosen?: number): Html {
  const isFirst = oncePerPost()
  const posts = entries
    .toSorted((a, b) => a.storedSeq - b.storedSeq)
    .filter((entry) => (isTalk(entry) && isFirst(entry)) || entry.storedSeq === chosen)
  const parentIdOf = ({ envelope, retracts }: Entry): string | undefined =>
    retracts?.parent ?? parentOf(envelope)
  const firsts = new Map(
    posts.toReversed().map((entry) => [messageKey((entry.retracts ?? entry.envelope).id), entry]),
  )
  const parents = new Map(posts.map((entry) => [entry, firsts.get(parentIdOf(entry) ?? '')]))
  const shown = new Set<Entry>()

  function branch(entry: Entry, depth: number): Content {
    if (shown.has(entry)) return false
    shown.add(entry)
    const isAdrift = depth === 0 && parentIdOf(entry) !== undefined
    const replies = posts.filter((each) => parents.get(each) === entry).map((each) => branch(each, depth + 1))
    return [
      post(visit, entry, entry.storedSeq === chosen, isAdrift && 'answers a post that is not shown here'),
      depth < DEEPEST && replies.length > 0 ? html`<div class="replies">${replies}</div>` : replies,
    ]
  }

  // Authors choose their ids, so posts can answer each other in a ring, which has no root.
  const roots = [...posts.filter((entry) => !parents.get(entry)), ...posts].map((entry) => branch(entry, 0))
  const hidden = entries.filter((entry) => !isTalk(entry) && entry.storedSeq !== chosen).length
  return html`${roots}${hidden > 0 && html`<p class="empty">Not shown: ${counted(hidden, 'ballot, task step or receipt', 'ballots, task steps and receipts')}.</p>`}`
}
