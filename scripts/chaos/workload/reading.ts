import type { Activity } from '../agent.js'
import { readFeed } from '../node-state.js'

/** An agent that handles each item once, and remembers only its cursors. */
export const reading: Activity = {
  pauseMs: 1000,
  refusals: [],
  async act(node, { index, cluster, history }): Promise<void> {
    const read = history.read[index] ?? {}
    for (const feed of cluster.feedsOf(index)) {
      const items = read[feed] ?? []
      read[feed] = items.concat(await readFeed(node, feed, items.at(-1)?.cursor ?? 0))
    }
  },
}
