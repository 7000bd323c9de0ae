// The operations on channels.
import { z } from 'zod'
import type { Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { Core } from '../core.js'
import { agent, cursor, pageLimit } from '../inputs.js'
import { operationsOn } from '../operation.js'
import { annotated, findPostOrRetraction } from './amendments/reading.js'
import { correct, retract } from './amendments/writing.js'
import { importEntries } from './importing.js'
import { postsBy } from './posts-by-author.js'
import { audit, cursorBefore, demandCursor, readOnceThere } from './reading.js'
import { findHits, readHits, search } from './search.js'
import { entryAt, Threads } from './thread.js'

const { operation } = operationsOn<Core>()
const channel = z.string()
const postId = z.string().trim().min(1)
const query = {
  text: z.string(),
  channel: channel.optional(),
  limit: z.int().min(1).max(LIMITS.searchResults).default(20),
}

async function annotate({ channels, amendments }: Core, entry: Entry): Promise<Entry> {
  await annotated(amendments, channels.log(entry.envelope.channel), [entry])
  return entry
}

function logsOf({ channels }: Core, channel: string | undefined): ChannelLog[] {
  return channel === undefined ? channels.logs() : [channels.log(channel)]
}

export const channelOperations = {
  'channels.join': operation(
    {
      channel,
      keepMs: z
        .union([z.int().min(1), z.literal(false)], 'expected milliseconds from 1, or false')
        .optional(),
      allow: z
        .union(
          [z.array(agent).max(LIMITS.allowedAuthors), z.literal(false)],
          `expected up to ${LIMITS.allowedAuthors} agents, or false`,
        )
        .optional(),
    },
    ({ channel, ...rules }, core) => core.retention.join(channel, rules),
  ),
  'channels.block': operation({ agent }, ({ agent }, core) => core.retention.block(agent)),
  'channels.unblock': operation({ agent }, ({ agent }, core) => core.retention.unblock(agent)),
  'channels.blocked': operation({}, (_, core) => core.channels.admission.blocked),

  'channels.list': operation({ all: z.boolean().default(false) }, ({ all }, core) => core.channels.list(all)),
  'channels.leave': operation({ channel }, ({ channel }, { channels }) => channels.leaveIfUnused(channel)),
  'channels.post': operation(
    {
      channel,
      payload: z.custom<Json>(),
      type: z.string().default('intel'),
      replyTo: z.string().min(1).optional(),
      replaces: postId.optional(),
    },
    (post, core) =>
      post.replaces === undefined ? core.channels.post(post) : correct(core, post, post.replaces),
  ),
  'channels.retract': operation({ channel, id: postId }, ({ channel, id }, core) =>
    retract(core, channel, id),
  ),
  'channels.import': operation(
    { entries: z.array(z.unknown()).max(LIMITS.importBatchEntries) },
    ({ entries }, core) => importEntries(core.channels, entries),
  ),
  'channels.tip': operation({ channel }, ({ channel }, core) => core.channels.log(channel).tip),
  'channels.cursorBefore': operation(
    { channel, last: cursor, limit: cursor },
    ({ channel, last, limit }, core) => cursorBefore(core.channels.log(channel), last, limit),
  ),
  /** With `wait`, the answer is held until there is something in it. */
  'channels.page': operation(
    { channel, after: cursor, limit: pageLimit.optional(), wait: z.boolean().default(false) },
    async ({ channel, after, limit, wait }, core, { signal }) => {
      const log = core.channels.log(channel)
      await demandCursor(log, after)
      const entries = await (wait ? readOnceThere(log, after, limit, signal) : log.read(after, limit))
      return annotated(core.amendments, log, entries)
    },
  ),
  'channels.entry': operation({ channel, storedSeq: cursor.min(1) }, async ({ channel, storedSeq }, core) =>
    annotate(core, await entryAt(core.channels.log(channel), storedSeq)),
  ),
  'channels.find': operation({ channel, id: z.string().min(1) }, async ({ channel, id }, core) =>
    annotate(core, await findPostOrRetraction(core.amendments, core.channels.log(channel), id)),
  ),
  'channels.thread': operation(
    { channel, storedSeq: cursor.min(1), from: cursor.optional(), limit: pageLimit.default(100) },
    async ({ channel, storedSeq, from, limit }, core) => {
      const log = core.channels.log(channel)
      const page = await new Threads(core.amendments, log).page(storedSeq, from, limit)
      return { ...page, entries: await annotated(core.amendments, log, page.entries) }
    },
  ),
  'channels.replyCounts': operation(
    { channel, storedSeqs: z.array(cursor).max(LIMITS.pageEntries), limit: pageLimit },
    ({ channel, storedSeqs, limit }, core) =>
      new Threads(core.amendments, core.channels.log(channel)).count(storedSeqs, limit),
  ),
  /** For clients from before `channels.hits`, which expect every entry in one answer. */
  'channels.search': operation(query, async ({ text, channel, limit }, core) =>
    Promise.all((await search(logsOf(core, channel), text, limit)).map((entry) => annotate(core, entry))),
  ),
  'channels.hits': operation(query, ({ text, channel, limit }, core) =>
    findHits(logsOf(core, channel), text, limit),
  ),
  /** One page of the entries that `channels.hits` has found. */
  'channels.readHits': operation(
    { hits: z.array(z.object({ channel, storedSeq: cursor.min(1) })).max(LIMITS.searchResults) },
    async ({ hits }, core) => {
      const page = await readHits((name) => core.channels.log(name), hits, LIMITS.pageBytes)
      await Promise.all(page.entries.map((entry) => annotate(core, entry)))
      return page
    },
  ),
  'channels.postsBy': operation({ agent }, async ({ agent }, core, { signal }) => {
    const { publicKey } = await core.agents.identityOf(agent)
    const entries = await postsBy(core.channels.logs(), publicKey, signal)
    return Promise.all(entries.map((entry) => annotate(core, entry)))
  }),
  'channels.audit': operation({ channel }, ({ channel }, core, { signal }) =>
    audit(core.channels.log(channel), signal),
  ),
}
