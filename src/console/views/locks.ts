// The team's locks, and breaking one.
import { html } from 'hono/html'
import type { Lock } from '../../features/locks/reports.js'
import type { Content, Html, Outcome, Page, Section } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { confirmed } from './forms.js'
import { byline, card, href, list, onward, time, words } from './parts.js'

const LOCKS_A_PAGE = 100
const REASON_LENGTH = 120

export const locksSection: Section = {
  pages: { locks: locksPage },
  actions: {
    async 'break-lock'(link, field): Promise<Outcome> {
      const { name, holder } = await link.call('locks.break', {
        name: field('name'),
        token: Number(field('token')),
      })
      return {
        next: field('from') === 'locks' ? 'locks' : './',
        notice: html`The lock of @${holder} on <code>${words(name)}</code> is broken.`,
      }
    },
  },
}

async function locksPage(visit: Visit): Promise<Page> {
  const { holder } = visit.query
  const skip = numberIn(visit, 'skip') ?? 0
  const locks = (await visit.link.call('locks.list', {})).filter(
    (lock) => (holder ?? lock.holder) === lock.holder,
  )
  const rows = locks
    .slice(skip, skip + LOCKS_A_PAGE)
    .map((lock) => [
      lockLine(visit, lock, 'locks'),
      byline(
        `@${lock.holder}`,
        lock.owner && html`owner ${words(lock.owner)}`,
        `token ${lock.token}`,
        html`since ${time(lock.since)}`,
        html`until ${time(lock.until)} unless it is renewed`,
      ),
    ])
  const body = [
    card(false, list(rows, 'No lock is held.')),
    onward(
      locks.length > skip + LOCKS_A_PAGE && href('locks', { holder, skip: skip + LOCKS_A_PAGE }),
      'Next',
    ),
  ]
  return { title: holder === undefined ? 'Locks' : `Locks of @${holder}`, section: 'Overview', body }
}

/** `from` is the page that it is on. */
export function lockLine({ team, isAdmin }: Visit, lock: Lock, from: 'overview' | 'locks'): Html {
  const { name, token, holder, reason } = lock
  const question = html`This ends the lock of @${holder} on <code>${words(name)}</code>. Others can take it at once, although its holder may still be at work.`
  const breaking: Content =
    (isAdmin || holder === team?.handle) && confirmed('break-lock', { name, token, from }, 'Break', question)
  return html`<div class="held" id="${href('lock', { name, token })}"><span class="kind">lock</span><span><code>${words(name)}</code> ${reason && html`<small>${words(reason, REASON_LENGTH)}</small>`}</span>${breaking}</div>`
}
