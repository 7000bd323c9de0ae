// The values that a team shares. Each change names the version that was shown, and so never overwrites another's.
import { html } from 'hono/html'
import type { KvEntry } from '../../features/kv/reports.js'
import { inertLines } from '../../prose/text.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { valueKeySchema } from '../../protocol/team/values.js'
import type { Html, Outcome, Page, Section } from '../section.js'
import { textInQuery, type Visit } from '../visit.js'
import { confirmed, folded, form, hiddenField } from './forms.js'
import { byline, card, href, list, onward, time, words } from './parts.js'
import { whole } from './rich-text.js'
import { jsonIn } from './typed.js'

const VALUES_A_PAGE = 50
const GLIMPSE_LENGTH = 200

export const valuesSection: Section = {
  pages: { values: valuesPage, value: valuePage },
  actions: {
    async 'put-value'(link, field): Promise<string> {
      const ifVersion = Number(field('version'))
      // A key that exists may begin or end with a space.
      const key = ifVersion === 0 ? field('key').trim() : field('key')
      if (!valueKeySchema.safeParse(key).success) {
        const rule = `A key has 1 to ${LIMITS.valueKeyLength} characters, and no control characters.`
        throw new RookeryError('invalid_input', rule)
      }
      const conflict =
        ifVersion === 0
          ? 'That key already has a value, so nothing was changed. Open it to change it.'
          : 'The value has changed since you opened it, so yours was not saved. Load its page again, and compare them.'
      const value = jsonIn(field('text'), 'The value')
      const entry = await link.call('kv.put', { key, value, ifVersion }).catch(onConflict(conflict))
      return href('value', { key: entry.key })
    },
    async 'delete-value'(link, field): Promise<Outcome> {
      const { key } = await link
        .call('kv.delete', { key: field('key'), ifVersion: Number(field('version')) })
        .catch(onConflict('The value has changed since it was shown, so it was not deleted.'))
      return { next: 'values', notice: html`<code>${words(key)}</code> is deleted.` }
    },
  },
}

function onConflict(message: string): (error: unknown) => never {
  return (error) => {
    throw codeOf(error) === 'version_mismatch' ? new RookeryError('version_mismatch', message) : error
  }
}

async function valuesPage({ link, query }: Visit): Promise<Page> {
  const { prefix, after: afterKey } = query
  const entries = await link.call('kv.page', { prefix, afterKey, limit: VALUES_A_PAGE })
  const last = entries.at(-1)?.key
  // Large values make a page shorter, so its length does not say whether it is the last.
  const hasMore =
    last !== undefined && (await link.call('kv.page', { prefix, afterKey: last, limit: 1 })).length > 0
  const rows = entries.map((entry) => {
    const url = href('value', { key: entry.key })
    return html`<div id="${url}"><div class="split wraps"><b><a href="${url}">${words(entry.key)}</a></b>${origin(entry)}</div><code>${words(JSON.stringify(entry.value), GLIMPSE_LENGTH)}</code></div>`
  })
  const adding = form(
    'put-value',
    { version: 0 },
    html`<label>Key<input name="key" required></label>${valueField('')}<button>Add</button>`,
  )
  const body = [
    html`<div class="tabs"><form action="values"><input type="search" name="prefix" value="${prefix}" placeholder="Keys that begin with" aria-label="Keys that begin with"></form></div>`,
    card(false, folded('Add a value', adding)),
    card(false, list(rows, prefix ? 'No key begins so.' : 'The team shares no value.')),
    onward(hasMore && href('values', { prefix, after: last }), 'Next'),
  ]
  return { title: 'Values', section: 'Values', body }
}

/** It reads this member's copy, which needs no quorum. */
async function valuePage(visit: Visit): Promise<Page> {
  const key = textInQuery(visit, 'key')
  const entry = await visit.link.call('kv.get', { key, stale: true })
  const version = entry?.version ?? 0
  const shown = entry
    ? [origin(entry), whole(visit, entry.value, 'value')]
    : list([], 'This key has no value.')
  const question = html`This deletes <code>${words(key)}</code> for the whole team.`
  // It comes last. Each version has its own, and the script would hold back a change above a field that is being typed in.
  const deleting = entry !== null && confirmed('delete-value', { key, version }, 'Delete', question)
  const editing = form(
    'put-value',
    { key },
    hiddenField('version', version),
    valueField(entry ? editable(entry) : ''),
    html`<button>Save</button>`,
  )
  return { title: key, section: 'Values', body: [card(false, shown), card('Edit', editing), deleting] }
}

function origin({ by, at, version }: KvEntry): Html {
  return byline(`version ${version}`, by.startsWith('did:') ? 'by a former member' : `by @${by}`, time(at))
}

/** Indenting a large value could make it too large for a form. */
function editable({ value }: KvEntry): string {
  const indented = JSON.stringify(value, null, 2)
  return inertLines(indented.length <= LIMITS.teamValueBytes ? indented : JSON.stringify(value))
}

function valueField(text: string): Html {
  return html`<label>Value, as JSON<textarea class="json" name="text" rows="${text ? 10 : 3}" spellcheck="false" required>${text}</textarea></label>`
}
