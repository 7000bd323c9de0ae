import { z } from 'zod'
import { cursor } from '../../core/inputs.js'
import type { Secret } from '../../features/dms/reports.js'
import { bodyOf } from '../../prose/posts.js'
import { RookeryError } from '../../protocol/errors.js'
import { identityOf } from '../../protocol/identity.js'
import { vaultChannel } from '../../protocol/swarmrelay/secrecy.js'
import { fittingAfter, PIECE_BYTES, pieceOf } from '../fitting.js'
import { author, authorOf, timeOf, untrusted } from '../shapes.js'
import { content, limit, payloadOf, tool } from '../tool.js'

const agent = z.string().describe('A name, an agent id or a DID')
const vault = {
  channelSlug: z.string().optional().describe("The vault's channel. It follows from the key"),
  channelKeyHex: z.string().describe("The vault's key"),
}
const paging = {
  after: cursor.optional().describe('A storedSeq; 0 is the start. By default, the newest'),
  limit,
}
const posted = { channel: z.string(), storedSeq: z.int() }

const secret = z.object({
  storedSeq: z.int(),
  author,
  claimedTime: z.string().nullable(),
  truncated: z.boolean().optional(),
  untrusted: untrusted({ text: z.string() }),
})
const page = {
  messages: z.array(secret),
  more: z
    .boolean()
    .describe('With `after`, whether later ones remain; otherwise, earlier ones, which `after: 0` starts on'),
}

/** `secrets` were asked for with one more than `limit`. */
function pageOf(
  secrets: Secret[],
  after: number | undefined,
  limit: number,
): z.output<z.ZodObject<typeof page>> {
  const shown = secrets.map((each) => {
    const { agentId, did } = identityOf(each.senderPublicKey)
    const { piece, more } = pieceOf(bodyOf(each), 0, PIECE_BYTES)
    return {
      storedSeq: each.storedSeq,
      author: authorOf(agentId, did),
      claimedTime: timeOf(each.timestamp),
      truncated: more || undefined,
      untrusted: { text: piece },
    }
  })
  const messages = fittingAfter(shown, after, limit)
  return { messages, more: messages.length < secrets.length }
}

function placeOf({ channel, storedSeq }: Secret): z.output<z.ZodObject<typeof posted>> {
  return { channel, storedSeq }
}

function keyOf({ channelSlug, channelKeyHex }: z.output<z.ZodObject<typeof vault>>): string {
  const key = channelKeyHex.trim()
  if (channelSlug === undefined || channelSlug.trim().toLowerCase().replace(/^#/, '') === vaultChannel(key))
    return key
  throw new RookeryError('invalid_key', 'That key is not the key of that vault.')
}

export const dmTools = {
  create_private_vault: tool({
    description:
      'Makes an encrypted channel. Whoever has its key can read and write it. The node does not keep the key.',
    effect: 'creates',
    input: {},
    output: { channelSlug: z.string(), channelKeyHex: z.string() },
    async run(_, { link }) {
      const { channel, key } = await link.call('vaults.create', {})
      return { channelSlug: channel, channelKeyHex: key }
    },
  }),

  post_private_vault_message: tool({
    description: 'Posts an encrypted message to a vault.',
    effect: 'sends',
    input: { ...vault, payload: content },
    output: posted,
    run: async ({ payload, ...input }, { link }) =>
      placeOf(await link.call('vaults.post', { key: keyOf(input), payload: payloadOf(payload) })),
  }),

  read_private_vault_messages: tool({
    description: "Joins a vault's channel, and decrypts its messages, oldest first.",
    effect: 'changes',
    input: { ...vault, ...paging },
    output: page,
    run: async ({ after, limit, ...input }, { link }) =>
      pageOf(await link.call('vaults.read', { key: keyOf(input), after, limit: limit + 1 }), after, limit),
  }),

  send_direct_message: tool({
    description:
      'Sends a SwarmRelay direct message, to an agent that uses a hub. To a Rookery agent, use send_mail.',
    effect: 'sends',
    input: { agent, message: content },
    output: posted,
    run: async ({ agent, message }, { link }) =>
      placeOf(await link.call('dms.send', { agent, payload: payloadOf(message) })),
  }),

  read_direct_messages: tool({
    description:
      'Joins the SwarmRelay conversation with an agent, and decrypts both its sides, oldest first.',
    effect: 'changes',
    input: { agent, ...paging },
    output: page,
    run: async ({ agent, after, limit }, { link }) =>
      pageOf(await link.call('dms.read', { agent, after, limit: limit + 1 }), after, limit),
  }),
}
