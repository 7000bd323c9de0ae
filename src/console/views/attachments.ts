// A mail's files: fetching those that it only refers to, and downloading those that the node has.
import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import { ReadableStream } from 'node:stream/web'
import { html } from 'hono/html'
import type { Link } from '../../control/link.js'
import type { Attachment, Mail } from '../../features/mail/reports.js'
import { progressView, sizeView } from '../../prose/sizes.js'
import { inert } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import { referenceIn } from '../../protocol/file-reference.js'
import type { Content, Field, Html } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { fetchOf, isRunning, startFetch } from './attachment-fetches.js'
import { sentenceOf } from './errors.js'
import { form } from './forms.js'
import { mailAt } from './mail-parts.js'
import { badge, byline, href, list, words } from './parts.js'

export const FETCH_POLL_MS = 500

const NAME_LENGTH = 200
const FAILURE_LENGTH = 600

export async function fetchAttachment(link: Link, field: Field): Promise<string> {
  const { cursor, attachments } = await mailAt(link, Number(field('cursor')))
  const attachment = attachments[Number(field('index'))]
  if (!attachment) throw new RookeryError('not_found', 'This mail has no such attachment.')
  if (attachment.state === 'reference') startFetch(link, cursor, attachment.filename)
  return href('mail', { cursor })
}

/** The address names a mail and a place in its list, and never a path. Whatever the file holds, a browser only saves it. */
export async function downloadAttachment(visit: Visit): Promise<Response> {
  const { attachments } = await mailAt(visit.link, numberIn(visit, 'cursor'))
  const path = attachments[numberIn(visit, 'index') ?? 0]?.path
  const found = path ? await stat(path).catch(() => undefined) : undefined
  if (!path || !found?.isFile())
    throw new RookeryError('not_found', 'This node does not have that attachment.')
  return new Response(ReadableStream.from(chunksOf(path)) as globalThis.ReadableStream, {
    headers: {
      'Content-Type': 'application/octet-stream',
      'Content-Length': String(found.size),
      // The name on disk is the sender's, made harmless. RFC 8187 allows fewer characters than a URL does.
      'Content-Disposition': `attachment; filename*=UTF-8''${encodeURIComponent(basename(path)).replace(/['()*]/g, (character) => `%${character.charCodeAt(0).toString(16)}`)}`,
      'Cache-Control': 'no-store',
    },
  })
}

/** The file is opened by the first read, so a HEAD request leaves none open. */
async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  yield* createReadStream(path)
}

export function isFetching(link: Link, { cursor, attachments }: Mail): boolean {
  return attachments.some(({ filename }) => isRunning(fetchOf(link, cursor, filename)))
}

export function fileName(name: string): Html {
  return words(inert(name.slice(0, NAME_LENGTH + 1).toWellFormed()), NAME_LENGTH)
}

export function attachmentList(visit: Visit, { cursor, attachments }: Mail): Content {
  const rows = attachments.map((attachment, index) => {
    const { filename, size } = attachment
    const [note, control] = stateOf(visit, cursor, index, attachment)
    return html`<div class="split" id="attachment-${index}"><div><b>${fileName(filename)}</b>${byline(size !== null && sizeView(size), note)}</div>${control}</div>`
  })
  return rows.length > 0 && html`<div class="attachments">${list(rows, '')}</div>`
}

function stateOf(
  visit: Visit,
  cursor: number,
  index: number,
  { state, filename, url = '' }: Attachment,
): [note: Content, control: Html] {
  if (state === 'missing') return ['It came without its data.', badge('missing', 'bad')]
  if (state === 'imported')
    return [false, html`<a href="${href('attachment', { cursor, index })}" download>Download</a>`]
  const fetch = fetchOf(visit.link, cursor, filename)
  const { progress, failure } = fetch ?? {}
  if (isRunning(fetch)) {
    const bar =
      progress?.size &&
      html`${progressView(progress)}<progress value="${progress.bytes}" max="${progress.size}"></progress>`
    return [bar || false, badge('fetching', 'warn')]
  }
  const button = html`<button class="quiet">${failure ? 'Try again' : 'Fetch'}</button>`
  const where = referenceIn(url)
    ? 'It is still with its sender, who must be online.'
    : html`It is on the web, at ${words(url, NAME_LENGTH)}`
  return [
    failure ? [badge('not fetched', 'bad'), ' ', words(sentenceOf(visit, failure), FAILURE_LENGTH)] : where,
    form('fetch-attachment', { cursor, index }, button),
  ]
}
