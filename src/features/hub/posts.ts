// The posts of a hub's record as its pages show them: with their corrections, and with the numbers of the posts that they refer to.
import { annotated, originalOf, retractionFor } from '../../core/channels/amendments/reading.js'
import type { Core } from '../../core/core.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { RETRACTION } from '../../protocol/swarmrelay/names.js'
import { parentOf } from '../../protocol/swarmrelay/references.js'
import { idTag, replyTag } from '../../protocol/tags.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { type HubEnvelope, numbered, type RecordIndex } from './record-index.js'

/** All numbers are those of the hub's record. */
export interface HubPost {
  number: number
  /** Only `envelope`, and what has become of the post, are filled in. */
  entry: Entry
  /** The post that it answers, or else the retraction that stands in for that one. */
  parent: number | undefined
  /** The post that it corrects or retracts. */
  amends: number | undefined
}

export interface Replies {
  posts: HubPost[]
  /** Gives the later replies, if there are any. */
  cursor: number | undefined
}

type PostsCore = Pick<Core, 'channels' | 'amendments'>

export class HubPosts {
  readonly #core: PostsCore
  readonly #record: RecordIndex

  constructor(core: PostsCore, record: RecordIndex) {
    this.#core = core
    this.#record = record
  }

  /** `envelopes` are of that channel's record. */
  async of(channel: string, envelopes: HubEnvelope[]): Promise<HubPost[]> {
    const log = this.#core.channels.log(channel)
    const bare = envelopes.map((envelope) => ({ envelope, senderPublicKey: '', storedSeq: 0 }))
    const posts: HubPost[] = []
    for (const [index, entry] of (await annotated(this.#core.amendments, log, bare)).entries()) {
      const number = (envelopes[index] as HubEnvelope).storedSeq
      posts.push({
        number,
        entry,
        parent: await this.#parentOf(log, entry),
        amends: await this.#amendedBy(log, entry),
      })
    }
    return posts
  }

  /** Undefined if there is no such number, or its post is gone. */
  async at(channel: string, number: number): Promise<HubPost | undefined> {
    const [envelope] = await this.#record.heldPage(channel, number - 1, 1)
    return envelope?.storedSeq === number ? (await this.of(channel, [envelope]))[0] : undefined
  }

  /** The direct replies, oldest first. A retraction takes the place of its post, and a correction has no place of its own. */
  async repliesTo({ entry: { envelope, retracts, replaces } }: HubPost, cursor = 0): Promise<Replies> {
    const log = this.#core.channels.log(envelope.channel)
    const tag = replyTag(retracts?.id ?? replaces ?? envelope.id)
    for await (const logSeqs of log.tags.pages(tag, { after: cursor })) {
      const shown = logSeqs.slice(0, LIMITS.hubListed)
      const envelopes = (await log.entriesAt(shown)).flatMap((reply) => {
        const number = this.#numberOf(reply)
        return number === undefined ? [] : numbered(reply.envelope, number)
      })
      const posts = (await this.of(log.name, envelopes)).filter(({ entry }) =>
        entry.envelope.type === RETRACTION ? entry.retracts : entry.replaces === undefined,
      )
      return { posts, cursor: logSeqs.length > shown.length ? shown.at(-1) : undefined }
    }
    return { posts: [], cursor: undefined }
  }

  async #parentOf(log: ChannelLog, { envelope, retracts }: Entry): Promise<number | undefined> {
    const id = retracts ? retracts.parent : parentOf(envelope)
    if (id === undefined) return undefined
    const [parent] = await log.entriesAt(await log.tags.first(idTag(id), 1))
    return this.#numberOf(parent ?? (await retractionFor(this.#core.amendments, log, id)))
  }

  async #amendedBy(log: ChannelLog, { envelope, retracts, replaces }: Entry): Promise<number | undefined> {
    if (replaces !== undefined) return this.#numberOf(await originalOf(log, envelope.sender, replaces))
    const position = retracts && this.#record.positionOf(retracts.id)
    return position?.channel === log.name ? position.storedSeq : undefined
  }

  /** Undefined for an entry of the node's log that is not in the record. */
  #numberOf(entry: Entry | undefined): number | undefined {
    const position = entry && this.#record.positionOf(entry.envelope.id)
    const isSame = position?.channel === entry?.envelope.channel && position?.logSeq === entry?.storedSeq
    return isSame ? position?.storedSeq : undefined
  }
}
