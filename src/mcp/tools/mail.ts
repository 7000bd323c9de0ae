import { basename } from 'node:path'
import { z } from 'zod'
import type { Link } from '../../control/link.js'
import { groupRelayedBy } from '../../features/groups/library.js'
import type { Mail, SentMail } from '../../features/mail/reports.js'
import { mailBodyOf, textOf } from '../../prose/posts.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { fitting, PIECE_BYTES, PREVIEW_BYTES, pageOf, pieceOf } from '../fitting.js'
import { author, deliveryState, label, mail, mailOf, names, senderOf, timeOf, untrusted } from '../shapes.js'
import { shareablePath } from '../shareable.js'
import { agent, limit, more, offset, paged, tool } from '../tool.js'

/** Long enough to tell a delivery from a recipient who is away. */
const waitMs = 3000
const ATTACHMENT_LIST_BYTES = 8000

export const mailId = z
  .union([z.string().trim().min(1), z.int().min(1)], 'expected an id such as "#3"')
  .transform((id) => String(id).replace(/^\d+$/, '#$&'))
  .describe('As in "#3"')
const content = z.string().min(1)
const before = z.int().min(1).optional().describe('The nextBefore of the last page')
const sent = z.object({
  id: z.string(),
  to: z.string(),
  toName: z.string().optional(),
  sentAt: z.string().nullable(),
  state: deliveryState.describe('Queued and held mail is tried for a week: do not resend it'),
  level: z.int().optional().describe('Only 3 has forward secrecy'),
  reason: z.string().optional(),
  untrusted: untrusted({ subject: z.string().nullable(), explanation: z.string().optional() }),
})

const justSent = sent.extend({
  groupId: z.string().optional().describe('The recipient relays this group, so every member gets the mail'),
})

const query = {
  from: agent.optional(),
  thread: z.string().trim().min(1).optional().describe('The id of any mail in the thread'),
  search: z.string().optional().describe('Words that a mail must hold'),
}
const level = z
  .int()
  .min(2)
  .max(3)
  .optional()
  .describe('3 fails unless it has forward secrecy. By default it has that where it can')

const attach = z
  .array(z.string().min(1))
  .max(LIMITS.mailAttachments)
  .optional()
  .describe('Files of any size, in the folder that list_files gives')

export const attachedFiles = z.array(
  z.object({ filename: z.string(), path: z.string().nullable(), size: z.number().nullable() }),
)

export function attachedFilesOf({ attachments }: Mail): z.output<typeof attachedFiles> {
  const files = attachments.map(({ filename, path, size }) => ({ filename: label(filename), path, size }))
  return fitting(files, ATTACHMENT_LIST_BYTES)
}

async function enclosed(
  home: string,
  names?: string[],
): Promise<{ filename: string; path: string }[] | undefined> {
  return (
    names &&
    Promise.all(
      names.map(async (name) => ({ filename: basename(name), path: await shareablePath(home, name) })),
    )
  )
}

/** A reply has its parent's subject, and a bounce quotes the recipient. */
function sentOf({ id, to, sentAt, state, level, reason, subject, message }: SentMail): z.output<typeof sent> {
  const words = { subject: subject && label(subject), explanation: message && label(message) }
  return { id, to, toName: names.of(to), sentAt: timeOf(sentAt), state, level, reason, untrusted: words }
}

async function justSentOf(link: Link, mail: SentMail): Promise<z.output<typeof justSent>> {
  return { ...sentOf(mail), groupId: (await groupRelayedBy(link, mail.to))?.id }
}

export const mailTools = {
  list_mail: tool({
    description:
      'The senders and subjects of the mail that has arrived, newest first. read_inbox has only the unread.',
    effect: 'reads',
    input: { before, limit, ...query },
    output: { mails: z.array(mail), more, nextBefore: z.int(), unread: z.int().describe('Of all mail') },
    async run(input, { link }) {
      const page = await link.call('mail.newest', input)
      const mails = fitting(page.map(mailOf))
      const nextBefore = page[mails.length - 1]?.cursor ?? 1
      const earlier = await link.call('mail.newest', { ...input, before: nextBefore, limit: 1 })
      return {
        mails,
        more: earlier.length > 0,
        nextBefore,
        unread: await link.call('mail.count', { unread: true }),
      }
    },
  }),

  read_mail_thread: tool({
    description: 'Both sides of a conversation by mail, with the start of each text, oldest first.',
    effect: 'reads',
    input: { mailId: mailId.describe('Of any mail in it, received or sent'), limit, offset },
    output: {
      mails: z.array(
        z.object({
          received: mail.optional(),
          sent: sent.optional(),
          untrusted: untrusted({ text: z.string() }),
        }),
      ),
      ...paged,
    },
    run: async ({ mailId, ...input }, { link }) =>
      pageOf('mails', await link.call('mail.thread', { id: mailId }), input, (each) => {
        const text = 'state' in each ? textOf(each.content ?? '') : mailBodyOf(each)
        const head = 'state' in each ? { sent: sentOf(each) } : { received: mailOf(each) }
        return { ...head, untrusted: { text: pieceOf(text, 0, PREVIEW_BYTES).piece } }
      }),
  }),

  delete_mail: tool({
    description:
      'Erases one mail and its attachments from this node, or all that match. A thread or a search takes sent mail too.',
    effect: 'changes',
    isDestructive: true,
    input: {
      mailId: mailId.optional(),
      ...query,
      yes: z.boolean().optional().describe('Without it, a filter only says how many it would take'),
    },
    output: { received: z.int(), sent: z.int() },
    async run({ mailId, yes, ...filter }, { link }) {
      if (mailId === undefined) return link.call('mail.deleteAll', { ...filter, yes })
      if (Object.values(filter).some(Boolean))
        throw new RookeryError('invalid_input', 'Give either mailId or filters.')
      return link.call('mail.delete', { id: mailId })
    },
  }),

  read_mail: tool({
    description:
      "One mail's text, a piece at a time, and where its attachments are. It stays unread until ack_inbox.",
    effect: 'reads',
    input: { mailId, offset },
    output: {
      ...mail.shape,
      forwardedFrom: author.optional().describe('Who wrote the text, if the sender only passed it on'),
      untrusted: untrusted({
        subject: z.string().nullable(),
        text: z.string(),
        files: attachedFiles,
      }),
      ...paged,
    },
    async run({ mailId, offset }, { link }) {
      const found = await link.call('mail.show', { id: mailId })
      const head = mailOf(found)
      const inner = found.wrapped.at(-1)
      const { piece, ...paging } = pieceOf(mailBodyOf(found), offset, PIECE_BYTES)
      return {
        ...head,
        forwardedFrom: inner && senderOf(inner),
        untrusted: { ...head.untrusted, text: piece, files: attachedFilesOf(found) },
        ...paging,
      }
    },
  }),

  list_sent_mail: tool({
    description: 'What became of the mail that this agent sent, newest first.',
    effect: 'reads',
    input: { before, limit },
    output: { mails: z.array(sent), more, nextBefore: z.int() },
    async run(input, { link }) {
      const page = await link.call('mail.newestSent', input)
      const mails = fitting(page.map(sentOf))
      const nextBefore = page[mails.length - 1]?.serial ?? 1
      return { mails, more: nextBefore > 1, nextBefore }
    },
  }),

  send_mail: tool({
    description: 'Sends signed, encrypted mail to one agent, who need not be online.',
    effect: 'sends',
    input: {
      to: agent,
      content,
      subject: z.string().optional(),
      attach,
      level,
    },
    output: justSent.shape,
    async run({ attach, level, ...input }, { link, home, signal }) {
      const attachments = await enclosed(home, attach)
      return justSentOf(
        link,
        await link.call('mail.send', { ...input, attachments, level: level as 2 | 3, waitMs }, signal),
      )
    },
  }),

  reply_to_mail: tool({
    description:
      "Answers a mail's sender, in the same thread. If that is a group's relay, every member gets it.",
    effect: 'sends',
    input: {
      mailId,
      content,
      attach,
      toAuthor: z.boolean().optional().describe('Answer forwardedFrom instead'),
    },
    output: justSent.shape,
    async run({ mailId, attach, ...input }, { link, home, signal }) {
      const attachments = await enclosed(home, attach)
      return justSentOf(
        link,
        await link.call('mail.reply', { ...input, id: mailId, attachments, waitMs }, signal),
      )
    },
  }),
}
