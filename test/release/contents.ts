/** What a home holds, less all that depends on where or when it is opened. */
export async function contentsOf(node) {
  const each = (list, read) => Promise.all(list.map(read))
  const channels = await node.channels.list({ all: true })
  return {
    identity: node.identity,
    quota: (await node.status()).store.quota,
    channels: await each(channels, async ({ peers, lastSync, ...channel }) => ({
      ...channel,
      entries: await node.channels.read(channel.name, { after: 0 }),
    })),
    blocked: await node.channels.blocked(),
    found: await node.channels.search('reply'),
    tallies: await each(await node.polls.list(), ({ pollId }) => node.polls.tally(pollId)),
    tasks: await node.tasks.list(),
    mail: await node.mail.list(),
    groups: await each(await node.groups.list(), async (group) => ({
      ...group,
      messages: await node.groups.read(group.id),
    })),
    dms: await each(await node.dms.list(), ({ agentId }) => node.dms.read(agentId)),
    inbox: await node.inbox.read(),
  }
}

/** The same for a team's record. */
export async function teamContentsOf(node) {
  const { id, stateHash, members } = await node.team.show()
  const polls = await node.polls.list()
  return {
    team: { id, stateHash, members: members.map(({ lastSeen, ...member }) => member) },
    values: await node.kv.list(),
    tasks: await node.tasks.list(),
    bundles: await Promise.all(polls.map(({ pollId }) => node.polls.export(pollId))),
  }
}
