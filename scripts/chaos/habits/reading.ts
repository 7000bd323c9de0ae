import type { Habit } from '../agent.js'
import { readFeed } from '../holdings.js'

/** An agent that handles each item once, and remembers only its cursors. */
export const reading: Habit = {
  pauseMs: 1000,
  refusals: [],
  async act(node, { index, cast, history }): Promise<void> {
    const read = history.read[index] ?? {}
    for (const feed of cast.feedsOf(index)) {
      const items = read[feed] ?? []
      read[feed] = items.concat(await readFeed(node, feed, items.at(-1)?.cursor ?? 0))
    }
  },
}
