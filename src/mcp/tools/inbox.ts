import { z } from 'zod'
import { inboxOperations } from '../../features/inbox/operations.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { fitting } from '../fitting.js'
import { waitForNews } from '../news.js'
import { item, itemOf, message } from '../shapes.js'
import { limit, more, tool } from '../tool.js'

export const inboxTools = {
  read_inbox: tool({
    description:
      "New mail and group messages, replies, mentions, polls that await this agent's vote or have ended, and changes to its tasks. Items stay until ack_inbox.",
    effect: 'reads',
    input: {
      agentId: z.string().describe("This agent's own id or name, as whoami gives it"),
      after: inboxOperations['inbox.read'].input.shape.after.describe('The cursor of the last page'),
      limit,
    },
    output: { items: z.array(item), cursor: z.int(), more },
    async run({ agentId: typed, after, limit }, { link }) {
      const { agentId } = await link.call('status', {})
      const meant = await link.call('agents.identify', { agent: typed }).catch(() => undefined)
      if (meant?.agentId !== agentId) {
        throw new RookeryError(
          'invalid_input',
          `This node keeps only its own agent's inbox. Pass "${agentId}" as agentId.`,
        )
      }
      const page = await link.call('inbox.read', { after, limit })
      const items = fitting(page.items.map(itemOf))
      return {
        items,
        cursor: items.at(-1)?.cursor ?? after,
        more: page.more || items.length < page.items.length,
      }
    },
  }),

  ack_inbox: tool({
    description:
      'Clears the inbox up to the cursor of an item, and marks that mail as read. Call it once they are dealt with.',
    effect: 'changes',
    isDestructive: true,
    input: {
      cursor: z
        .int("expected the number that an item has as its cursor, not wait_for_news's own cursor")
        .min(0),
    },
    output: { acknowledged: z.int() },
    async run({ cursor }, { link }) {
      await link.call('inbox.ack', { cursor })
      return { acknowledged: cursor }
    },
  }),

  wait_for_news: tool({
    description:
      "Waits for an inbox item or another agent's message, and returns at once if there is one. An empty result means that time ran out. Call it again with the cursor.",
    effect: 'reads',
    input: {
      cursor: z
        .string()
        .optional()
        .describe('From the last call. Without it: all unacknowledged items, and messages not yet shown'),
      channels: z
        .array(z.string())
        .max(LIMITS.watchedChannels)
        .optional()
        .describe('The channels to watch, by default the joined ones. With [], only the inbox'),
      timeoutSeconds: z
        .number()
        .min(0)
        .default(25)
        .describe(`More than ${LIMITS.toolWaitMs / 1000} counts as that`),
    },
    output: { items: z.array(item), messages: z.array(message), cursor: z.string(), more },
    run: ({ timeoutSeconds, ...wanted }, call) =>
      waitForNews(wanted, call.startedAt + Math.min(timeoutSeconds * 1000, LIMITS.toolWaitMs), call),
  }),
}
