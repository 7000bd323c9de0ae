// Search over posts, mail and tasks. Each result leads to where the thing is.
import { html } from 'hono/html'
import { searchPages } from '../../core/channels/library.js'
import { bodyOf, mailBodyOf, textOf } from '../../prose/posts.js'
import { inertLines } from '../../prose/text.js'
import { identityOf } from '../../protocol/identity.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { holdsTerms, termsOf } from '../../protocol/words.js'
import type { Content, Html, Page, Section } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { mailSummary, sentSummary } from './mail.js'
import { agent, badge, byline, card, href, list, onward, time, words } from './parts.js'
import { taskSummary } from './tasks.js'

const RESULTS = 20
const MOST_RESULTS = 500
/** How much text is shown before the first match, and in all. */
const BEFORE = 60
const SNIPPET_LENGTH = 240

/** Each gives its newest results, or fewer if they are large. */
const KINDS: Record<string, (visit: Visit, text: string, limit: number) => Promise<Content[]>> = {
  async Posts(visit, text, limit): Promise<Content[]> {
    const results: Content[] = []
    for await (const page of searchPages(visit.link, text, { limit }))
      results.push(...page.map((entry) => postResult(visit, entry, text)))
    return results
  },

  async Mail(visit, search, limit): Promise<Content[]> {
    const mails = await visit.link.call('mail.newest', { search, limit })
    return mails.map((mail) => [mailSummary(visit, mail), snippet(mailBodyOf(mail), search)])
  },

  async 'Sent mail'(visit, search, limit): Promise<Content[]> {
    const mails = await visit.link.call('mail.searchSent', { search, limit })
    return mails.map((mail) => [sentSummary(visit, mail), snippet(textOf(mail.content ?? ''), search)])
  },

  async Tasks(visit, text, limit): Promise<Content[]> {
    const tasks = await visit.link.call('tasks.search', { text, limit })
    return tasks.map((task) => [
      taskSummary(visit, task),
      byline(badge(task.status)),
      snippet(task.description, text),
    ])
  },
}

export const searchSection: Section = { pages: { search: searchPage } }

async function searchPage(visit: Visit): Promise<Page> {
  const { q = '', kind } = visit.query
  const count = termsOf(q).length
  if (count === 0 || count > LIMITS.searchWords) {
    const advice = `Type 1 to ${LIMITS.searchWords} words into the search box. A word that ends in * finds all that begin so.`
    return { title: 'Search', body: card(false, list([], advice)), isStill: true }
  }
  const limit = Math.min(numberIn(visit, 'limit') || RESULTS, MOST_RESULTS)
  const kinds = Object.entries(KINDS).filter(([name]) => (kind ?? name) === name)
  const cards = kinds.map(async ([name, find]) => {
    const results = await find(visit, q, limit + 1)
    const hasMore = results.length > limit
    return card(
      name,
      list(results.slice(0, limit), 'Nothing has all these words.'),
      hasMore && limit === MOST_RESULTS
        ? list([], 'There are more. Add a word to find the older ones.')
        : onward(hasMore && href('search', { q, kind: name, limit: 5 * limit }), 'More'),
    )
  })
  return { title: `Search for ${q}`, body: await Promise.all(cards), isStill: true }
}

function postResult(
  visit: Visit,
  { envelope, senderPublicKey, storedSeq, replacedBy }: Entry,
  query: string,
): Content {
  const place = href('channel', { name: envelope.channel, at: storedSeq })
  const head = byline(
    agent(visit, identityOf(senderPublicKey).did),
    time(envelope.timestamp),
    replacedBy && badge('since edited'),
    html`<a href="${place}">Show in #${words(envelope.channel)}</a>`,
  )
  return [head, snippet(bodyOf(envelope), query)]
}

/** The text around the first word that matches, with each such word marked. */
function snippet(text: string, query: string): Html {
  const terms = termsOf(query)
  const isMatch = (word: string): boolean => terms.some((term) => holdsTerms(word, [term]))
  let start = 0
  for (const { 0: word, index } of text.slice(0, LIMITS.envelopeBytes).matchAll(/\S{1,80}/g)) {
    if (!isMatch(word)) continue
    start = Math.max(0, index - BEFORE)
    break
  }
  const pieces = text
    .slice(start, start + SNIPPET_LENGTH)
    .toWellFormed()
    .split(/(\s+)/)
  const marked = pieces.map((piece) =>
    isMatch(piece) ? html`<mark>${words(piece)}</mark>` : inertLines(piece),
  )
  return html`<p class="snippet" dir="auto">${start > 0 && '…'}${marked}${start + SNIPPET_LENGTH < text.length && '…'}</p>`
}
