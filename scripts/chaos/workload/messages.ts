// Posts, mail and group messages.
import type { Activity } from '../agent.js'

export const posting: Activity = {
  pauseMs: 500,
  refusals: [],
  async act(node, { index, cluster, history, random, newName }): Promise<void> {
    const burst = Array.from({ length: random.oneIn(8) ? random.between(2, 20) : 1 }, async () => {
      const name = newName()
      const { storedSeq } = await node.channels.post('general', name)
      history.sent.push({ name, from: index, feed: 'general', to: cluster.everyone, cursor: storedSeq })
    })
    await Promise.all(burst)
  },
}

export const mailing: Activity = {
  pauseMs: 800,
  refusals: [],
  async act(node, { index, cluster, history, random, newName }): Promise<void> {
    const to = random.pick(cluster.allButRelay.filter((other) => other !== index))
    const name = newName()
    const { id } = await node.mail.send(cluster.didOf(to), name)
    history.sent.push({ name, from: index, feed: 'mail', to: [to], mail: { id, to } })
  },
}

export const chatting: Activity = {
  pauseMs: 1200,
  // A roster can come in parts.
  refusals: ['busy'],
  async act(node, { index, cluster, history, random, newName }): Promise<void> {
    const mode = random.pick(cluster.groupsOf(index))
    const name = newName()
    const { id } = await node.groups.post(mode, name)
    const mail = mode === 'trusted-relay' ? { id, to: cluster.relay } : undefined
    history.sent.push({ name, from: index, feed: mode, to: cluster.membersOf(mode), mail })
  },
}

/** The owner invites the guest and removes it, by turns, so messages race the keys that open them. */
export const rekeying: Activity = {
  pauseMs: 1500,
  refusals: ['busy', 'not_member', 'invalid_input'],
  async act(node, { index, cluster, history }): Promise<void> {
    const guest = cluster.didOf(cluster.relay)
    const group = (await node.groups.list()).find(({ mode }) => mode === 'shared-key')
    if (!group) return
    if (index === cluster.relay && group.state === 'invited')
      await node.groups.accept(group.id, { waitMs: 0 })
    if (index !== 0) return
    if (group.members.includes(guest)) {
      await node.groups.remove(group.id, guest)
      history.rekeys++
    } else await node.groups.invite(group.id, guest, { waitMs: 0 })
  },
}
