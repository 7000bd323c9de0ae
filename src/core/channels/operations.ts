// The operations on channels.
import { z } from 'zod'
import type { Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import type { Core } from '../core.js'
import { agent, cursor, pageLimit } from '../inputs.js'
import { operationsOn } from '../operation.js'
import { annotated, findPostOrRetraction } from './amendments/reading.js'
import { correct, retract } from './amendments/writing.js'
import { importEntries } from './importing.js'
import { audit, cursorBefore, demandCursor, readOnceThere } from './reading.js'
import { search } from './search.js'
import { entryAt, threadAround } from './thread.js'

const { operation } = operationsOn<Core>()
const channel = z.string()
const postId = z.string().trim().min(1)

async function annotate({ channels, amendments }: Core, entry: Entry): Promise<Entry> {
  await annotated(amendments, channels.log(entry.envelope.channel), [entry])
  return entry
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
    { channel, storedSeq: cursor.min(1) },
    async ({ channel, storedSeq }, core) => {
      const log = core.channels.log(channel)
      const { entries, more } = await threadAround(core.amendments, log, storedSeq)
      return { entries: await annotated(core.amendments, log, entries), more }
    },
  ),
  'channels.search': operation(
    {
      text: z.string(),
      channel: channel.optional(),
      limit: z.int().min(1).max(LIMITS.searchResults).default(20),
    },
    async ({ text, channel, limit }, core) => {
      const logs = channel === undefined ? core.channels.logs() : [core.channels.log(channel)]
      return Promise.all((await search(logs, text, limit)).map((entry) => annotate(core, entry)))
    },
  ),
  'channels.audit': operation({ channel }, ({ channel }, core, { signal }) =>
    audit(core.channels.log(channel), signal),
  ),
}
