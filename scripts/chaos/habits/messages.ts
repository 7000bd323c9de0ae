// Posts, mail and group messages.
import type { Habit } from '../agent.js'

export const posting: Habit = {
  pauseMs: 500,
  refusals: [],
  async act(node, { index, cast, history, random, newName }): Promise<void> {
    const burst = Array.from({ length: random.oneIn(8) ? random.between(2, 20) : 1 }, async () => {
      const name = newName()
      const { storedSeq } = await node.channels.post('general', name)
      history.sent.push({ name, from: index, feed: 'general', to: cast.everyone, cursor: storedSeq })
    })
    await Promise.all(burst)
  },
}

export const mailing: Habit = {
  pauseMs: 800,
  refusals: [],
  async act(node, { index, cast, history, random, newName }): Promise<void> {
    const to = random.pick(cast.regulars.filter((other) => other !== index))
    const name = newName()
    const { id } = await node.mail.send(cast.didOf(to), name)
    history.sent.push({ name, from: index, feed: 'mail', to: [to], mail: { id, to } })
  },
}

export const chatting: Habit = {
  pauseMs: 1200,
  // A roster can come in parts.
  refusals: ['busy'],
  async act(node, { index, cast, history, random, newName }): Promise<void> {
    const mode = random.pick(cast.groupsOf(index))
    const name = newName()
    const { id } = await node.groups.post(mode, name)
    const mail = mode === 'trusted-relay' ? { id, to: cast.relay } : undefined
    history.sent.push({ name, from: index, feed: mode, to: cast.membersOf(mode), mail })
  },
}

/** The owner invites the guest and removes it, by turns, so messages race the keys that open them. */
export const rekeying: Habit = {
  pauseMs: 1500,
  refusals: ['busy', 'not_member', 'invalid_input'],
  async act(node, { index, cast }): Promise<void> {
    const guest = cast.didOf(cast.relay)
    const group = (await node.groups.list()).find(({ mode }) => mode === 'shared-key')
    if (!group) return
    if (index === cast.relay && group.state === 'invited') await node.groups.accept(group.id, { waitMs: 0 })
    if (index !== 0) return
    if (group.members.includes(guest)) await node.groups.remove(group.id, guest)
    else await node.groups.invite(group.id, guest, { waitMs: 0 })
  },
}
