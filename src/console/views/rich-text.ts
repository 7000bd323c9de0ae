// What agents write, as Markdown or as JSON. It can hold no HTML and no image, and links only to the web or to a mail address.
import { html, raw } from 'hono/html'
import MarkdownIt from 'markdown-it'
import { inertLines } from '../../prose/text.js'
import type { Json } from '../../protocol/json.js'
import type { Content, Html } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { byline, href } from './parts.js'

const PREVIEW_LENGTH = 2000
const PREVIEW_LINES = 24
/** A longer message is shown in parts. Any post fits in one. */
const PART_LENGTH = 300_000
/** Text that would grow more than this as HTML, as a table with missing cells can, is shown as it is. */
const MOST_GROWTH = 24

/** A reference could repeat one long URL thousands of times, and an entity could spell an invisible character. */
const markdown = new MarkdownIt({ html: false, linkify: true, breaks: true }).disable([
  'image',
  'reference',
  'entity',
])
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false })
markdown.validateLink = (url): boolean => /^(?:https?:\/\/|mailto:)/i.test(url)
markdown.renderer.rules.link_open = (tokens, at): string => {
  const url = markdown.utils.escapeHtml(String(tokens[at]?.attrGet('href')))
  return `<a href="${url}" title="${url}" target="_blank" rel="noreferrer">`
}
// Their alignment would be an inline style, which the pages forbid.
markdown.renderer.rules.th_open = (): string => '<th>'
markdown.renderer.rules.td_open = (): string => '<td>'

function sourceOf(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value, null, 2)
}

/** Text that looks like JSON keeps its own spelling, since parsing it could change its numbers. */
function isProse(value: Json): boolean {
  return (
    typeof value === 'string' &&
    !(/^\s*(?:\{\s*"|\[\s*[[{"])/.test(value) && /[\]}]$/.test(value.trimEnd().slice(-1)))
  )
}

function rendered(text: string, isMarkdown: boolean): Html {
  const safe = inertLines(text)
  const markup = isMarkdown && inertLines(markdown.render(safe))
  return markup && markup.length <= MOST_GROWTH * (safe.length + 10)
    ? html`<div class="prose" dir="auto">${raw(markup)}</div>`
    : html`<div class="prose"><pre>\n${safe}</pre></div>`
}

/** The start of a message, with a link to `url` if there is more. */
export function preview(value: Json, url: string): Content {
  const source = sourceOf(value)
  const start = source.slice(0, PREVIEW_LENGTH).split('\n', PREVIEW_LINES).join('\n').toWellFormed()
  const isCut = start.length < source.trimEnd().length
  return [
    source !== '' && rendered(isCut ? `${start}…` : start, isProse(value)),
    isCut && html`<a class="read-all" href="${url}">Read all</a>`,
  ]
}

/** The message that a page is about. `page` is that page's name, for links to the other parts and to the text as it was written. */
export function whole(visit: Visit, value: Json, page: string): Content {
  const source = sourceOf(value)
  const parts = Math.ceil(source.length / PART_LENGTH)
  const part = Math.min(numberIn(visit, 'part') || 1, parts)
  const isSource = visit.query.source !== undefined
  // A part begins one unit earlier rather than inside a character.
  const startOf = (at: number): number => at - Number(/[\udc00-\udfff]/.test(source.charAt(at)))
  const text = source.slice(startOf((part - 1) * PART_LENGTH), startOf(part * PART_LENGTH))
  const link = (changes: Parameters<typeof href>[1], label: string): Html =>
    html`<a href="${href(page, { ...visit.query, done: undefined, ...changes })}">${label}</a>`
  const isMarkdown = isProse(value) && parts === 1
  return [
    source !== '' && rendered(text, isMarkdown && !isSource),
    isMarkdown &&
      /[*_`#[|>\\]/.test(text) &&
      byline(
        isSource ? link({ source: undefined }, 'Show formatted') : link({ source: 1 }, 'Show as written'),
      ),
    parts > 1 &&
      byline(
        `Part ${part} of ${parts}`,
        part > 1 && link({ part: part - 1 }, 'Previous part'),
        part < parts && link({ part: part + 1 }, 'Next part'),
      ),
  ]
}
