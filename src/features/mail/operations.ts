// The operations on mail, cards and attestations.

import { z } from 'zod'
import {
  absolutePath,
  agent,
  content,
  cursor,
  id,
  inboxUrl,
  json,
  pageLimit,
  waitMs,
} from '../../core/inputs.js'
import { type Call, operationsOn } from '../../core/operation.js'
import type { AlfAttachment } from '../../protocol/alf/types.js'
import { isJsonObject, type JsonObject } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { urlSchema } from '../../protocol/schema.js'
import { watchOf } from '../transfer/operations.js'
import { untilAnswered } from './answers.js'
import type { AddressedDraft } from './egress.js'
import { fetchAttachments } from './fetching.js'
import type { AttachedFile } from './outgoing-attachments.js'
import type { SentMail } from './reports.js'
import { replyTo, resolveAgent, spreadRevocation, wrapperFor } from './requests.js'
import type { MailService } from './service.js'
import { withDids } from './settings.js'

const { operation, copying } = operationsOn<MailService>()
const newest = { before: cursor.default(Number.MAX_SAFE_INTEGER), limit: pageLimit }
const query = {
  from: agent.optional(),
  thread: id.optional(),
  search: z.string().optional(),
  olderThanMs: z.int().min(0).optional(),
}
const unread = z.boolean().optional()
const file = { filename: z.string().min(1), contentType: z.string().default('application/octet-stream') }

function attachedFile(
  names: { filename: string; contentType: string },
  source: AttachedFile['source'],
): AttachedFile {
  return { filename: names.filename, content_type: names.contentType, source }
}

const attachment = z.union(
  [
    z
      .object({ ...file, data: z.string() })
      .transform((each) => attachedFile(each, Buffer.from(each.data, 'base64'))),
    z.object({ ...file, path: absolutePath }).transform((each) => attachedFile(each, each.path)),
    z
      .object({
        ...file,
        url: z.url({ protocol: /^https?$/ }),
        digest: z
          .string()
          .toLowerCase()
          .regex(/^sha(?:256:[0-9a-f]{64}|384:[0-9a-f]{96}|512:[0-9a-f]{128})$/),
        size: z.int().min(0).optional(),
      })
      .transform(
        ({ filename, contentType, url, digest, size }): AlfAttachment => ({
          filename,
          content_type: contentType,
          transfer: 'reference',
          url,
          digest,
          size_bytes: size,
        }),
      ),
  ],
  'expected a path, or a filename with data or with an http(s) url and a digest such as sha256:HEX',
)

const delivery = {
  level: z.literal([0, 1, 2, 3]).optional(),
  ttlMs: z.int().min(1).max(LIMITS.mailKeptMs, 'mail is kept for at most 7 days').optional(),
  route: z.array(agent).max(LIMITS.mailHops).optional(),
  url: inboxUrl.optional(),
  waitMs,
}

const draft = {
  ...delivery,
  content,
  contentType: z.string().optional(),
  subject: z.string().optional(),
  meta: z.custom<JsonObject>(isJsonObject, 'expected a JSON object').optional(),
  attachments: z.array(attachment).max(LIMITS.mailAttachments).optional(),
}

/** Text that has `://` in it is taken for a card's URL, so that a wrong one is explained as such. */
const agentOrCardUrl = z.string().transform((text, context) => {
  const isUrl = text.includes('://')
  const { data, error } = (isUrl ? urlSchema(['http', 'https']) : agent).safeParse(text.trim())
  if (data !== undefined) return isUrl ? new URL(data) : data
  for (const { message } of error.issues) context.addIssue(message)
  return z.NEVER
})

async function send(
  { waitMs, ...input }: AddressedDraft & { waitMs?: number },
  mail: MailService,
  call: Call,
): Promise<SentMail> {
  const { core, signal } = call
  const route = input.route && (await Promise.all(input.route.map((relay) => core.agents.didOf(relay))))
  const sent = await mail.egress.send({ ...input, route }, watchOf(call))
  return waitMs === undefined ? sent : mail.outbox.untilState(sent.id, 'held', { ms: waitMs, signal })
}

export const mailOperations = {
  'mail.send': operation({ ...draft, to: agent }, async (input, mail, call) =>
    send({ ...input, to: await call.core.agents.didOf(input.to) }, mail, call),
  ),
  'mail.reply': operation(
    { ...draft, id, toAuthor: z.boolean().optional() },
    async ({ id, subject, toAuthor, ...input }, mail, call) => {
      const reply = replyTo(await mail.inbox.find(id), toAuthor)
      return send({ ...input, ...reply, subject: subject ?? reply.subject }, mail, call)
    },
  ),
  'mail.forward': operation(
    { ...delivery, id, to: agent, wrapper: z.enum(['forward', 'fanout', 'error']).default('forward') },
    async ({ id, to, wrapper, ...input }, mail, call) => {
      const wrapped = wrapperFor(mail, await mail.inbox.find(id), wrapper)
      return send({ ...input, ...wrapped, to: await call.core.agents.didOf(to) }, mail, call)
    },
  ),
  'mail.sent': operation({ id, waitMs }, async ({ id, waitMs }, mail, { signal }) => {
    const sent = await mail.outbox.find(id)
    return mail.sentTexts.withContent(
      waitMs === undefined
        ? sent
        : await mail.outbox.untilState(sent.id, 'delivered', { ms: waitMs, signal }),
    )
  }),
  /** `after` is the inbox's tip from before the mail was sent. */
  'mail.answer': operation(
    { id, after: cursor, waitMs },
    async ({ id, after, waitMs = 0 }, mail, { core, signal }) =>
      untilAnswered(core, mail, await mail.outbox.find(id), after, { ms: waitMs, signal }),
  ),
  'mail.outboxPage': operation({ after: cursor }, ({ after }, mail) => mail.outbox.page(after)),
  'mail.newestSent': operation(newest, ({ before, limit }, mail) => mail.outbox.newest(before, limit)),

  'mail.newest': operation(
    { ...newest, ...query, unread, after: cursor.optional() },
    ({ limit, ...query }, mail) => mail.archive.newest(query, limit),
  ),
  'mail.searchSent': operation({ search: z.string(), limit: pageLimit }, ({ search, limit }, mail) =>
    mail.archive.newestSent({ search }, limit),
  ),
  'mail.count': operation({ ...query, unread }, (query, mail) => mail.archive.count(query)),
  'mail.thread': operation({ id }, ({ id }, mail) => mail.archive.thread(id)),
  'mail.delete': operation({ id }, ({ id }, mail) => mail.archive.deleteOne(id)),
  'mail.deleteAll': operation(
    { ...query, to: agent.optional(), read: z.boolean().optional(), yes: z.boolean().default(false) },
    ({ yes, ...query }, mail) => mail.archive.deleteAll(query, yes),
  ),
  'mail.tip': operation({}, (_, mail) => mail.inbox.tip),
  /** With `wait`, the answer is held until there is mail after the cursor. */
  'mail.page': operation(
    { after: cursor, unread: z.boolean().default(false), wait: z.boolean().default(false) },
    ({ after, unread, wait }, mail, { signal }) => mail.inbox.page(after, unread, wait ? signal : undefined),
  ),
  'mail.show': operation({ id }, ({ id }, mail) => mail.inbox.find(id)),
  'mail.original': operation({ id }, async ({ id }, mail) =>
    mail.inbox.originalOf(await mail.inbox.find(id)),
  ),
  'mail.ack': operation({ id }, async ({ id }, mail) => mail.inbox.markRead(await mail.inbox.find(id))),
  'mail.fetch': operation(
    { id, filename: z.string().optional(), allowPrivate: z.boolean().default(false) },
    async ({ id, ...wanted }, { inbox, files }, call) =>
      fetchAttachments({ ...call.core, inbox, files }, await inbox.find(id), wanted, watchOf(call)),
  ),

  /** By default, this agent. */
  'mail.resolve': copying(
    { agent: agentOrCardUrl.optional(), allowPrivate: z.boolean().default(false) },
    async ({ agent, allowPrivate }, mail, { core }) => {
      if (agent instanceof URL)
        return resolveAgent(core, mail, await mail.addresses.resolve(agent, allowPrivate), true)
      const did = agent === undefined ? mail.presence.record.did : await core.agents.didOf(agent)
      return resolveAgent(core, mail, did)
    },
  ),
  'mail.names': operation({}, (_, _mail, { core }) => core.agents.cards()),
  'mail.settings': copying(
    { changes: z.unknown().optional(), yes: z.boolean().optional() },
    async ({ changes, yes }, mail, { core }) =>
      changes === undefined ? mail.settings : mail.configure(await withDids(changes, core.agents), yes),
  ),

  'attestations.list': copying({}, (_, mail) => mail.attestations.own()),
  'attestations.add': copying({ grant: json }, async ({ grant }, mail) => {
    const added = await mail.attestations.add(JSON.parse(JSON.stringify(grant)))
    mail.presence.update()
    return added
  }),
  'attestations.remove': copying({ id }, async ({ id }, mail) => {
    const removed = await mail.attestations.remove(id)
    mail.presence.update()
    return removed
  }),
  'attestations.revoke': operation(
    { revocation: json, notify: z.array(agent).max(LIMITS.pageEntries).default([]) },
    async ({ revocation, notify }, mail, { core }) =>
      spreadRevocation(mail, revocation, await Promise.all(notify.map((agent) => core.agents.didOf(agent)))),
  ),
}
