// How groups look to people.
import type { Group, GroupMessage } from '../features/groups/reports.js'
import { isUnderWay } from '../features/mail/reports.js'
import { textOf } from '../prose/posts.js'
import { counted, timeView } from '../prose/text.js'
import { names } from './names.js'
import { fields, joined, styled, type Text, table } from './terminal.js'
import { quoted } from './views.js'

export function groupsView(groups: Group[]): Text[] {
  if (groups.length === 0) return ['This agent is in no group. Try "rookery group create NAME".']
  const rows = groups.map(({ id, name, state, mode, members }) => [
    id,
    state,
    mode,
    members.length > 0 ? counted(members.length, 'member') : '',
    styled('cyan', name),
  ])
  return table(rows, ['id', 'state', 'mode', 'size', 'name'])
}

export function groupView(group: Group): Text[] {
  return fields([
    ['group', styled('bold', group.name)],
    ['id', group.id],
    ['state', group.state],
    ['mode', group.mode],
    ['channel', group.channel ? `#${group.channel}` : undefined],
    ['owner', names.showWithId(group.owner)],
    ['roster', group.version > 0 ? `version ${group.version}` : undefined],
    ['members', group.members.map((did) => names.showWithId(did))],
    ['invited', group.invited.map((did) => names.showWithId(did))],
    [
      'bounced',
      group.invitations
        .filter(({ state }) => state === 'failed')
        .map(({ to, message }) => `${names.showWithId(to)}: ${message}`),
    ],
  ])
}

export function groupMessageView({
  id,
  cursor,
  from,
  verified,
  sentAt,
  content,
  mail,
  retracted,
  delivery,
}: GroupMessage): Text[] {
  const heading = [
    styled('cyan', cursor),
    ...(verified ? [] : [styled('yellow', 'not signed, and only said to be from')]),
    styled('bold', verified ? names.show(from) : names.claim(from)),
    styled('dim', timeView(Date.parse(sentAt))),
    ...(mail ? [styled('dim', `mail ${mail}`)] : []),
    ...(delivery?.state === 'failed' ? [styled('red', `not sent: ${delivery.message}`)] : []),
    ...(isUnderWay(delivery) ? [styled('yellow', 'not yet with the relay')] : []),
  ]
  return [
    joined(heading, '  '),
    ...(retracted ? [styled('yellow', `  It has retracted its message ${id}.`)] : quoted(textOf(content))),
  ]
}
