// How groups look to people.
import type { Group, GroupMessage } from '../features/groups/reports.js'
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

export function groupView({
  id,
  name,
  state,
  mode,
  owner,
  version,
  channel,
  members,
  invited,
}: Group): Text[] {
  const each = (label: string, values: string[]): [string, Text][] =>
    values.map((value, index) => [index === 0 ? label : '', names.showWithId(value)])
  return fields([
    ['group', styled('bold', name)],
    ['id', id],
    ['state', state],
    ['mode', mode],
    ...each('channel', channel ? [`#${channel}`] : []),
    ['owner', names.showWithId(owner)],
    ...each('roster', version > 0 ? [`version ${version}`] : []),
    ...each('members', members),
    ...each('invited', invited),
  ])
}

export function groupMessageView({ cursor, from, verified, sentAt, content, mail }: GroupMessage): Text[] {
  const heading = [
    styled('cyan', cursor),
    ...(verified ? [] : [styled('yellow', 'not signed, and only said to be from')]),
    styled('bold', verified ? names.show(from) : names.claim(from)),
    styled('dim', timeView(Date.parse(sentAt))),
    ...(mail ? [styled('dim', `mail ${mail}`)] : []),
  ]
  return [joined(heading, '  '), ...quoted(textOf(content))]
}
