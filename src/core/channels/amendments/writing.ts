// Retracts and corrects posts.
import { correctedBy, isAmendable, retractionOf } from '../../../protocol/amendments.js'
import { RookeryError } from '../../../protocol/errors.js'
import { isJsonObject, type JsonObject } from '../../../protocol/json.js'
import { entryIdentity } from '../../../protocol/swarmrelay/entry.js'
import type { Entry } from '../../../protocol/swarmrelay/envelope.js'
import { isPrivateChannel, messageKey, RETRACTION } from '../../../protocol/swarmrelay/names.js'
import { correctionTag } from '../../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../../store/channel-log.js'
import type { Core } from '../../core.js'
import type { Post } from '../channels.js'
import { entryAt } from '../thread.js'
import { annotated, findPostOrRetraction, originalOf } from './reading.js'

type Parts = Pick<Core, 'key' | 'channels' | 'amendments'>

/**
 * Retracts a post, and every correction of it. Resolves to the post's retraction, once this node has dropped them.
 * `typed` is an id, the start of one, or `#` and a storedSeq.
 */
export async function retract(parts: Parts, channel: string, typed: string): Promise<Entry> {
  const { key, channels, amendments } = parts
  const log = channels.log(channel)
  if (isPrivateChannel(log.name))
    throw new RookeryError(
      'invalid_input',
      "SwarmRelay's direct messages and vaults take only ciphertext, so they can hold no retraction.",
    )
  let post = await postIn(parts, log, typed)
  if (!amendments.honoured(post.envelope)) {
    const { sender, id } = demandAmendable(post, 'retracted').envelope
    if (sender !== key.identity.agentId && !amendments.moderation)
      throw new RookeryError(
        'not_allowed',
        "That is another agent's post. Only its author can retract it, or in a team an admin.",
      )
    // The post goes last, so that the command can be repeated if it is cut short.
    for await (const rows of log.tagged(correctionTag(sender, id))) {
      for (const row of rows) if (row.storedSeq !== post.storedSeq) await postRetraction(parts, entryOf(row))
    }
    post = await postRetraction(parts, post)
  }
  return (await annotated(amendments, log, [post]))[0] as Entry
}

/** `more` goes into the retraction's payload. */
export async function postRetraction(
  { key, channels, amendments }: Parts,
  post: Entry,
  more: JsonObject = {},
): Promise<Entry> {
  const { channel, sender } = post.envelope
  if (sender !== key.identity.agentId) await amendments.moderation?.retract(entryIdentity(post.envelope))
  const retraction = await channels.post({
    channel,
    type: RETRACTION,
    payload: { ...more, ...retractionOf(post) },
  })
  await amendments.applyNow(channels.log(channel), retraction)
  return retraction
}

/** Posts a correction of one of this agent's posts. */
export async function correct(
  parts: Parts,
  { channel, payload, replyTo }: Post,
  typed: string,
): Promise<Entry> {
  const { key, channels, amendments } = parts
  const log = channels.log(channel)
  const { agentId } = key.identity
  if (replyTo !== undefined)
    throw new RookeryError(
      'invalid_input',
      'A correction stays in the thread of its post, so it cannot be a reply.',
    )
  if (!isJsonObject(payload))
    throw new RookeryError('invalid_input', 'The payload of a correction must be a JSON object.')
  const named = await postIn(parts, log, typed)
  if (amendments.honoured(named.envelope))
    throw new RookeryError('not_found', 'That post has been retracted. Post anew.')
  if (demandAmendable(named, 'corrected').envelope.sender !== agentId)
    throw new RookeryError('not_allowed', "That is another agent's post, and only its author can correct it.")
  const { id, type } = named.envelope
  const correction = await channels.post({ channel, type, payload: { ...payload, replaces: messageKey(id) } })
  await amendments.applyNow(log, correction)
  return { ...correction, replaces: messageKey(id) }
}

/** A correction stands for the post that it corrects. Anyone can copy an id, so this agent's own post with it comes first. */
async function postIn({ key, amendments }: Parts, log: ChannelLog, typed: string): Promise<Entry> {
  const isPlace = /^#\d+$/.test(typed)
  const found = await (isPlace
    ? entryAt(log, Number(typed.slice(1)))
    : findPostOrRetraction(amendments, log, typed))
  const named = (!isPlace && (await originalOf(log, key.identity.agentId, found.envelope.id))) || found
  const first = correctedBy(named.envelope)
  return (first !== undefined && (await originalOf(log, named.envelope.sender, first))) || named
}

function demandAmendable(entry: Entry, done: string): Entry {
  const { type } = entry.envelope
  if (isAmendable(type)) return entry
  throw new RookeryError(
    'invalid_input',
    `Others rely on an entry of the type ${type}, so it cannot be ${done}.`,
  )
}
