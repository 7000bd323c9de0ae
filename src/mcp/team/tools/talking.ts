import { z } from 'zod'
import type { Link } from '../../../control/link.js'
import type { Input } from '../../../core/operation.js'
import type { mailOperations } from '../../../features/mail/operations.js'
import { type Mail, type SentMail, throwIfFailed } from '../../../features/mail/reports.js'
import { COPIES_MAY_REMAIN } from '../../../prose/posts.js'
import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { didYouMean } from '../../../protocol/near-names.js'
import { MAIN_CHANNEL } from '../../../runtime/local-team/owner.js'
import { PIECE_BYTES } from '../../fitting.js'
import { names } from '../../shapes.js'
import { lookUntil } from '../../watching.js'
import { mailAt, postAt } from '../ids.js'
import { isQuestion, mailId, mailLine, postId, word } from '../lines.js'
import { keyOf } from '../news.js'
import { unansweredQuestions } from '../questions.js'
import { endOfWait, type TeamCall, teamTool } from '../tool.js'

/** Long enough to tell a delivery from a recipient who is away. */
const DELIVERY_MS = 3000
const WHOLE = { offset: 0, bytes: PIECE_BYTES }

const text = z.string().min(1)
const attach = z
  .array(z.object({ name: z.string().min(1), text: z.string() }))
  .max(LIMITS.mailAttachments)
  .optional()
  .describe('Patches or other texts, as files')

type Draft = Omit<Input<(typeof mailOperations)['mail.send']>, 'to'>

function draftOf(content: string, files: z.output<typeof attach>): Draft {
  const attachments = files?.map(({ name, text }) => ({
    filename: name,
    contentType: 'text/plain',
    data: Buffer.from(text).toString('base64'),
  }))
  return { content, attachments, waitMs: DELIVERY_MS }
}

/** Only another member can be reached from inside a team. */
async function recipientOf(link: Link, typed: string): Promise<{ did: string; isOnline: boolean }> {
  await link.call('agents.identify', { agent: typed }).catch(() => link.call('team.catchUp', {}))
  const [{ did }, team] = await Promise.all([
    link.call('agents.identify', { agent: typed }),
    link.call('team.show', {}),
  ])
  const member = team.members.find((each) => each.did === did)
  if (!member) throw new RookeryError('not_found', 'That agent is not in the team.')
  if (member.handle === team.handle)
    throw new RookeryError(
      'invalid_input',
      `You are @${team.handle} yourself. To keep something, use team_notes.`,
    )
  return { did, isOnline: member.online }
}

/** Warns of each `@name` that is nearly a member's. Any other is probably no name at all. */
async function mistypedMentions(link: Link, message: string): Promise<string[]> {
  const members = (await link.call('agents.names', {})).map(({ name }) => name)
  const mentioned = new Set(
    message
      .toLowerCase()
      .match(/(?<=(?:^|\s)@)[\w-]{1,40}(?![\w/-])/g)
      ?.slice(0, 20),
  )
  return [...mentioned].flatMap((name) => {
    const near = !members.includes(name) && didYouMean(name, members)
    return near ? `Nobody is called @${name}.${near}` : []
  })
}

/** Other mail from the one who was asked ends the wait too, and so does a question. Otherwise two askers would wait for each other. */
async function untilReply(
  question: SentMail,
  after: number,
  until: number,
  call: TeamCall,
): Promise<{ answer?: Mail; other?: Mail }> {
  const { link, signal } = call
  let cursor = after
  async function look(): ReturnType<typeof untilReply> {
    const { mails, next } = await link.call('mail.page', { after: cursor, unread: true })
    const answer = await link.call('mail.answer', { id: question.id, after: cursor })
    cursor = next
    if (answer) return { answer }
    return { other: mails.find((mail) => isQuestion(mail) || (mail.verified && mail.from === question.to)) }
  }
  return lookUntil(link, look, ({ answer, other }) => Boolean(answer ?? other), { until, signal })
}

export const talkingTools = {
  team_post: teamTool({
    description:
      'Posts a message that the whole team sees. Write @name to address someone. It can also correct or retract a post of yours.',
    effect: 'sends',
    isFree: ({ retract }) => retract !== undefined,
    input: {
      text: text.optional(),
      channel: z.string().optional().describe('"general" by default'),
      replyTo: z.string().trim().optional().describe("A post's id"),
      replaces: z.string().trim().optional().describe('The id of the post that text corrects'),
      retract: z.string().trim().optional().describe('The id of a post to erase everywhere. Give no text'),
    },
    async run({ text: message, channel, replyTo, replaces, retract }, { link }) {
      if ((message === undefined) === (retract === undefined))
        throw new RookeryError('invalid_input', 'Give either text or retract.')
      if (message === undefined) {
        const { envelope, storedSeq } = await postAt(link, retract as string, channel)
        await link.call('channels.retract', { channel: envelope.channel, id: `#${storedSeq}` })
        return `Retracted. ${COPIES_MAY_REMAIN} Tell your user if so.`
      }
      const [parent, old] = await Promise.all(
        [replyTo, replaces].map((id) => (id === undefined ? id : postAt(link, id, channel))),
      )
      const post = {
        channel: (parent ?? old)?.envelope.channel ?? channel ?? MAIN_CHANNEL,
        payload: { message },
        replyTo: (parent?.retracts ?? parent?.envelope)?.id,
        replaces: old && `#${old.storedSeq}`,
      }
      // This refuses an agent that has been removed, whose post would reach nobody.
      await link.call('team.show', {})
      const channels = (await link.call('channels.list', {})).map(({ name }) => name)
      const entry = await link.call('channels.post', post)
      const { channel: name } = entry.envelope
      const opening = channels.includes(name)
        ? []
        : [`${word(name)} is a new channel.${didYouMean(name, channels)}`]
      return [`Posted ${postId(entry)}.`, ...opening, ...(await mistypedMentions(link, message))].join(' ')
    },
  }),

  team_mail: teamTool({
    description: 'Sends private mail to one teammate, online or not, or answers a mail or question.',
    effect: 'sends',
    input: {
      to: z.string().optional().describe('A name. Not needed with replyTo'),
      text,
      replyTo: z.string().trim().optional().describe("A mail's id"),
      attach,
    },
    async run({ to, text, replyTo, attach }, { link, signal }) {
      const parent = replyTo === undefined ? undefined : (await mailAt(link, replyTo)).mail
      const typed = to ?? parent?.from
      if (typed === undefined)
        throw new RookeryError('invalid_input', 'Give to, or replyTo. To reach everyone, use team_post.')
      const { did, isOnline } = await recipientOf(link, typed)
      if (parent && parent.from !== did)
        throw new RookeryError(
          'invalid_input',
          `${replyTo} is not from ${names.show(did)}. Leave out either to or replyTo.`,
        )
      const draft = draftOf(text, attach)
      const sent = await (parent
        ? link.call('mail.reply', { ...draft, id: `#${parent.cursor}` }, signal)
        : link.call('mail.send', { ...draft, to: did }, signal))
      throwIfFailed(sent)
      const question = (await unansweredQuestions(link)).find(({ from }) => from === did)
      return [
        `Sent to ${names.show(did)}${attach?.length ? `, with ${attach.length} attached` : ''}.`,
        !isOnline && 'It is offline, and gets the mail when it returns. Do not send it again.',
        question &&
          `Its question is still unanswered: only a mail with replyTo ${mailId(question)} ends its wait.`,
      ]
        .filter(Boolean)
        .join(' ')
    },
  }),

  team_ask: teamTool({
    description: 'Asks one teammate a question, and waits for the answer. A late answer comes as news.',
    effect: 'sends',
    input: {
      to: z.string().describe('A name'),
      text,
      attach,
      waitSeconds: z.number().min(0).optional().describe('At most 45'),
    },
    async run({ to, text, attach, waitSeconds }, call) {
      const { link, news, signal } = call
      const { did, isOnline } = await recipientOf(link, to)
      const after = await link.call('mail.tip', {})
      const draft = { ...draftOf(text, attach), to: did, meta: { expectsReply: true } }
      const question = await link.call('mail.send', draft, signal)
      const until = endOfWait(call, waitSeconds ?? (isOnline ? Infinity : 0))
      const { answer, other } = await untilReply(question, after, until, call)
      const arrived = answer ?? other
      if (arrived) news.show([keyOf.mail(arrived)], signal)
      if (answer) return mailLine(answer, WHOLE)
      const later = 'Do not ask again: an answer will come through team_wait_for_news.'
      if (other)
        return `${mailLine(other, WHOLE)}\nThat came first, and is not marked as the answer. ${later}`
      return `${names.show(did)} ${isOnline ? 'has not answered yet' : 'is offline, and gets the question when it returns'}. ${later}`
    },
  }),
}
