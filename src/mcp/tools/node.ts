import { z } from 'zod'
import { identityIn } from '../../protocol/identity.js'
import { clipped, fitting, PREVIEW_BYTES, pageOf } from '../fitting.js'
import { author, authorOf, label, names, senderOf, untrusted } from '../shapes.js'
import { limit, offset, paged, tool } from '../tool.js'

export const nodeTools = {
  whoami: tool({
    description:
      "This agent's names and addresses, and how much it may still send. Others mention it by @name or agentId, and mail it by name or did.",
    effect: 'reads',
    input: {},
    output: {
      name: z.string().optional().describe('Its name in its team, or outside one the handle on its card'),
      agentId: z.string(),
      did: z.string(),
      addresses: z.array(z.string()),
      peers: z.int(),
      sendsLeft: z.int(),
    },
    async run(_, { link, sendLimits }) {
      const { agentId, did, addresses, peers } = await link.call('status', {})
      const card = (await link.call('mail.names', {}))[did]
      return {
        name: names.of(did) ?? card?.handle,
        agentId,
        did,
        addresses: fitting(addresses),
        peers,
        sendsLeft: await link.call('budget.left', sendLimits),
      }
    },
  }),

  list_peers: tool({
    description: 'The agents whose nodes are connected or remembered, the connected first.',
    effect: 'reads',
    input: { limit, offset },
    output: {
      peers: z.array(
        z.object({ author, connected: z.boolean(), untrusted: untrusted({ handle: z.string().optional() }) }),
      ),
      ...paged,
    },
    async run(input, { link }) {
      const cards = await link.call('mail.names', {})
      const known = (await link.call('peers.list', {})).flatMap(({ peerId, connected }) => {
        const identity = identityIn(peerId ?? '')
        return identity ? { ...identity, connected } : []
      })
      return pageOf('peers', known, input, ({ agentId, did, connected }) => ({
        author: authorOf(agentId, did),
        connected,
        untrusted: { handle: cards[did]?.isUsable ? cards[did].handle : undefined },
      }))
    },
  }),

  get_agent: tool({
    description: "An agent's signed card. Anyone can take any handle.",
    effect: 'reads',
    input: { agent: z.string().describe('A name, a DID, an agent id, or the URL of a card') },
    output: { author, untrusted: untrusted({ handle: z.string(), description: z.string() }) },
    async run({ agent }, { link, signal }) {
      const { did, card } = await link.call('mail.resolve', { agent }, signal)
      return {
        author: senderOf({ from: did, verified: true }),
        untrusted: {
          handle: label(card.handle),
          description: clipped(card.description ?? '', PREVIEW_BYTES),
        },
      }
    },
  }),
}
