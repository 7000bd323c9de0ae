// How mail and cards look to people.

import type { Attachment, Mail, Resolution, SentMail } from '../features/mail/reports.js'
import { mailBodyOf, textOf } from '../prose/posts.js'
import { sizeView } from '../prose/sizes.js'
import { cut, timeView } from '../prose/text.js'
import type { Inspected } from '../protocol/alf/attestation.js'
import { names } from './names.js'
import { fields, joined, styled, type Text, table } from './terminal.js'
import { quoted } from './views.js'

const PREVIEW_LENGTH = 60
const SHORT_DID_LENGTH = 22
const COLOUR_OF_STATE = { queued: 'yellow', held: 'cyan', delivered: 'green', failed: 'red' } as const

const SECRECY_OF_LEVEL = [
  'in the clear',
  'in the clear',
  'encrypted, without forward secrecy',
  'encrypted, with forward secrecy',
]

type Row = [string, Text]

/** The result of verification comes first, so that a sender cannot fake it with its name. */
function authorView(from: string, verified: boolean, isShort = false): Text {
  const claimed = isShort ? cut(from, SHORT_DID_LENGTH) : from
  if (!verified) return joined([styled('red', 'UNVERIFIED'), names.claim(claimed)], ' ')
  return joined(
    [styled('green', 'verified'), isShort ? names.show(from, claimed) : names.showWithId(from)],
    ' ',
  )
}

/** One line, as lists arrive in pages. */
export function mailLine(mail: Mail): Text {
  const { cursor, unread, id, from, verified, subject, attachments } = mail
  const preview = (subject ?? mailBodyOf(mail)).slice(0, 10 * PREVIEW_LENGTH).replace(/\s+/g, ' ')
  const parts = [
    styled('cyan', `#${cursor}${unread ? '*' : ' '}`),
    cut(id, 26),
    authorView(from, verified, true),
    styled(unread ? 'bold' : 'dim', cut(preview, PREVIEW_LENGTH)),
  ]
  return joined(
    attachments.length > 0 ? [...parts, styled('dim', `+${attachments.length} attached`)] : parts,
    '  ',
  )
}

export function mailView(mail: Mail): Text[] {
  const { id, from, verified, level, owner, subject, threadId, receivedAt, hops, wrapped } = mail
  const rows: Row[] = [
    ['mail', `#${mail.cursor} ${id}`],
    ['from', authorView(from, verified)],
    ['received', `${timeView(receivedAt)}, ${SECRECY_OF_LEVEL[level]}`],
  ]
  if (mail.meta.expectsReply === true) rows.push(['asks', 'its sender expects a reply'])
  if (owner)
    rows.push([
      'owner',
      `${owner.attested ? names.showWithId(owner.did) : owner.did}${owner.attested ? '' : ' (with no live attestation)'}`,
    ])
  if (threadId !== id) rows.push(['thread', threadId])
  for (const hop of hops) rows.push(['via', authorView(hop.did, hop.verified)])
  for (const inner of wrapped) rows.push(['wraps', authorView(inner.from, inner.verified)])
  if (wrapped[0]?.wrapper === 'fanout')
    rows.push(['note', 'a reply goes to the relay and so to its whole group, unless it has --to-author'])
  for (const type of mail.brokenPromises)
    rows.push(['warning', styled('yellow', `the sender's card promises ${type}, and this mail lacks it`)])
  if (subject !== null) rows.push(['subject', styled('bold', subject)])
  return [...fields(rows), ...quoted(mailBodyOf(mail)), ...fields(mail.attachments.map(attachmentRow))]
}

function attachmentRow({ filename, state, path, size, url = '' }: Attachment): Row {
  if (state === 'imported') return ['file', String(path)]
  if (state === 'missing') return ['missing', filename]
  const where = url.startsWith('rookery:') ? 'on the mesh' : url
  return [
    'link',
    `${filename}: ${size === null ? '' : `${sizeView(size)}, `}${where} ("rookery mail fetch" gets it)`,
  ]
}

export function sentLine({ id, to, state, level, message }: SentMail): Text {
  const parts = [
    id,
    styled(COLOUR_OF_STATE[state], state.padEnd(9)),
    `to ${names.show(to, cut(to, SHORT_DID_LENGTH))}`,
    ...(level === undefined ? [] : [styled('dim', `level ${level}`)]),
  ]
  return joined(message ? [...parts, message] : parts, '  ')
}

export function sentView(sent: SentMail): Text[] {
  const { subject, content, sentAt, filenames = [] } = sent
  if (content === undefined) return [sentLine(sent)]
  const rows: Row[] = [
    ['sent', timeView(sentAt)],
    ...(subject === null ? [] : [['subject', styled('bold', subject)] as Row]),
  ]
  const files = filenames.map((name): Row => ['file', name])
  return [sentLine(sent), ...fields(rows), ...quoted(textOf(content)), ...fields(files)]
}

export function resolutionView(resolution: Resolution): Text[] {
  const { did, card, addresses, mailboxes, attestations, source } = resolution
  const name = names.of(did)
  const asks = (card.policies ?? []).filter(({ receive }) => receive === 'required')
  const rows: Row[] = [
    ...(name ? [['member', styled('bold', `@${name}`)] as Row] : []),
    ['handle', name ? `${card.handle} (only on its card)` : styled('bold', card.handle)],
    ['did', did],
    ...addresses.map((address): Row => ['address', address]),
    ...mailboxes.map((mailbox): Row => ['mailbox', names.showWithId(mailbox)]),
    [
      'demands',
      asks.map(({ type, difficulty }) => (difficulty ? `${type} (${difficulty} bits)` : type)).join(', ') ||
        'nothing',
    ],
  ]
  if (source === 'cache') rows.push(['note', 'nobody else has this record just now, so it may be old'])
  return [
    ...fields(rows),
    ...(card.description ? quoted(card.description) : []),
    ...(attestations.length > 0 ? attestationsView(attestations) : []),
  ]
}

export function attestationsView(attestations: Inspected[]): Text[] {
  if (attestations.length === 0) return ['There is no attestation.']
  const rows = attestations.map(({ id, state, role, issuer, expiresAt, format }) => [
    id,
    styled(state === 'valid' ? 'green' : 'red', state),
    names.show(issuer),
    format === 'text' ? `${expiresAt ?? 'never'} (not signed)` : (expiresAt ?? 'never'),
    role,
  ])
  return table(rows, ['attestation', 'state', 'issuer', 'expires', 'role'])
}
