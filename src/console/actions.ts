// What the owner can do. Each gives the page to go to next.
import type { Link } from '../control/link.js'
import { RookeryError } from '../protocol/errors.js'
import { href } from './views/parts.js'

type Field = (name: string) => string

function textIn(field: Field): string {
  if (field('text').trim() === '') throw new RookeryError('invalid_input', 'There is nothing to send.')
  return field('text')
}

export const ACTIONS: Record<string, (link: Link, field: Field) => Promise<string>> = {
  async join(link, field): Promise<string> {
    const { name } = await link.call('channels.join', { channel: field('channel') })
    return href('channel', { name })
  },

  async post(link, field): Promise<string> {
    const { envelope } = await link.call('channels.post', {
      channel: field('channel'),
      payload: { message: textIn(field) },
    })
    return `${href('channel', { name: envelope.channel })}#write`
  },

  async reply(link, field): Promise<string> {
    const channel = field('channel')
    const parent = await link.call('channels.entry', { channel, storedSeq: Number(field('at')) })
    await link.call('channels.post', {
      channel,
      payload: { message: textIn(field) },
      replyTo: parent.envelope.id,
    })
    return `${href('thread', { name: channel, at: parent.storedSeq })}#write`
  },

  async 'create-group'(link, field): Promise<string> {
    return href('group', { id: (await link.call('groups.create', { name: field('name') })).id })
  },

  async invite(link, field): Promise<string> {
    await link.call('groups.invite', { group: field('group'), agent: field('agent'), waitMs: 0 })
    return href('group', { id: field('group') })
  },

  async 'accept-group'(link, field): Promise<string> {
    return href('group', { id: (await link.call('groups.accept', { group: field('group') })).id })
  },

  async 'remove-member'(link, field): Promise<string> {
    await link.call('groups.remove', { group: field('group'), agent: field('agent') })
    return href('group', { id: field('group') })
  },

  async 'leave-group'(link, field): Promise<string> {
    await link.call('groups.leave', { group: field('group') })
    return href('groups')
  },

  async 'post-to-group'(link, field): Promise<string> {
    await link.call('groups.post', { group: field('group'), content: textIn(field) })
    return `${href('group', { id: field('group') })}#write`
  },

  async vote(link, field): Promise<string> {
    const { tally } = await link.call('polls.show', { poll: field('poll') })
    const option = tally.options[Number.parseInt(field('choice'), 10)] ?? ''
    await link.call('polls.vote', { poll: tally.pollId, option })
    return href('poll', { id: tally.pollId })
  },

  async 'send-mail'(link, field): Promise<string> {
    await link.call('mail.send', {
      to: field('to'),
      subject: field('subject') || undefined,
      content: textIn(field),
    })
    return href('mailbox')
  },

  async 'answer-mail'(link, field): Promise<string> {
    const id = `#${field('cursor')}`
    await link.call('mail.reply', { id, content: textIn(field) })
    await link.call('mail.ack', { id })
    return href('mailbox')
  },

  async 'ack-mail'(link, field): Promise<string> {
    await link.call('mail.ack', { id: `#${field('cursor')}` })
    return href('mailbox')
  },

  async 'ack-inbox'(link, field): Promise<string> {
    await link.call('inbox.ack', { cursor: Number(field('cursor')) })
    return href('inbox')
  },
}
