import { z } from 'zod'
import type { Link } from '../../../control/link.js'
import { OWNER } from '../../../core/home/paths.js'
import type { Lock } from '../../../features/locks/reports.js'
import type { Agent } from '../../../features/team/reports.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { PollSummary } from '../../../protocol/polls/reports.js'
import type { Task } from '../../../protocol/tasks/reports.js'
import { fitting } from '../../fitting.js'
import { lookUntil } from '../../watching.js'
import { ago, GLIMPSE, mailLine, pollLine, quoted, word } from '../lines.js'
import type { Unread } from '../news.js'
import type { Project } from '../project.js'
import { unansweredQuestions } from '../questions.js'
import { endOfWait, joinLines, teamTool } from '../tool.js'
import { countsLine } from './tasks.js'

/** Of one member's tasks and paths, and of each kind of thing that awaits this agent. */
const SHOWN = 10
const NEWS_ITEMS = 30

function someOf(texts: string[], most = SHOWN): string {
  return texts.slice(0, most).join(', ') + (texts.length > most ? ` and ${texts.length - most} more` : '')
}

function memberLine(member: Agent, claimed: Task[], locks: Lock[], project: Project): string {
  const { handle, agentId, online, lastSeen, status, capabilities, services } = member
  const tasks = claimed.flatMap(({ id, title, claimedBy }) =>
    claimedBy === agentId ? `${id} ${quoted(title)}` : [],
  )
  const paths = locks.flatMap(({ name, holder }) => (holder === handle ? project.show(name) : []))
  return [
    `@${handle} ${online ? 'online' : `offline${lastSeen ? `, seen ${ago(lastSeen)}` : ''}`}`,
    handle === OWNER && "your user's own node, and no agent",
    capabilities.length > 0 && `can ${someOf(capabilities.map(word))}`,
    services && `offers the HTTP services ${someOf(services.map(({ name }) => name))}`,
    online && status && `says ${quoted(status)}`,
    tasks.length > 0 && `holds ${someOf(tasks)}`,
    paths.length > 0 && `has reserved ${someOf(paths)}`,
  ]
    .filter(Boolean)
    .join('; ')
}

async function pollsToVoteIn(link: Link): Promise<PollSummary[]> {
  const open = await link.call('polls.list', { status: 'open', limit: SHOWN })
  const standings = await Promise.all(open.map(({ pollId }) => link.call('polls.show', { poll: pollId })))
  return standings.flatMap(({ tally, mayVote, hasVoted }) => (mayVote && !hasVoted ? tally : []))
}

export const statusTools = {
  team_status: teamTool({
    description: 'Who you are, who is here and doing what, and what awaits you. Call it first.',
    effect: 'reads',
    input: {},
    async run(_, call) {
      const { link } = call
      await link.call('team.catchUp', {})
      const [team, members, claimed, locks, stats, channels, notes, questions, polls, project] =
        await Promise.all([
          link.call('team.show', {}),
          link.call('agents.list', {}),
          link.call('tasks.list', { status: 'claimed', limit: LIMITS.pageEntries }),
          link.call('locks.list', {}),
          link.call('tasks.stats', {}),
          link.call('channels.list', {}),
          link.call('kv.page', { limit: LIMITS.toolPageItems }),
          unansweredQuestions(link),
          pollsToVoteIn(link),
          call.project(),
        ])
      const rank = ({ handle, online }: Agent): number => (handle === team.handle ? 0 : online ? 1 : 2)
      return joinLines([
        `You are @${team.handle} in the team ${team.name}, and work in ${project.folder}.`,
        ...(team.leader
          ? []
          : ['The team has no leader just now, so tasks, reservations, notes and polls cannot change.']),
        ...questions.slice(0, SHOWN).map((mail) => `Unanswered: ${mailLine(mail, GLIMPSE)}`),
        ...polls.map((poll) => `Awaits your team_vote: ${pollLine(poll)}`),
        countsLine(stats),
        `Channels: ${someOf(
          channels.map(({ name }) => word(name)),
          30,
        )}`,
        ...(notes.length > 0
          ? [
              `Notes: ${someOf(
                notes.map(({ key }) => word(key)),
                30,
              )}`,
            ]
          : []),
        ...members
          .toSorted((a, b) => rank(a) - rank(b))
          .map((each) => memberLine(each, claimed, locks, project)),
      ])
    },
  }),

  team_set_status: teamTool({
    description: 'Says what you are doing, in one line. Others see it in team_status.',
    effect: 'changes',
    input: { text: z.string().max(LIMITS.statusTextLength) },
    async run({ text }, { link }) {
      await link.call('team.update', { status: text })
      return 'Your status is set.'
    },
  }),

  team_wait_for_news: teamTool({
    description:
      'Gives your unread mail, posts, polls, the results of tasks that you added, and ready tasks if you hold none, with their text, and marks them read. If there is none, it waits. Use it in place of polling.',
    effect: 'reads',
    input: { waitSeconds: z.number().min(0).optional().describe('25 by default, at most 45') },
    async run({ waitSeconds = 25 }, call) {
      const { link, news, holds, signal } = call
      const hasNews = ({ items }: Unread): boolean => items.length + holds.losses.length > 0
      const wait = { until: endOfWait(call, waitSeconds), signal }
      const { items } = await lookUntil(link, () => news.unread(link, holds), hasNews, wait)
      const lines = fitting(items.slice(0, NEWS_ITEMS).map(({ line }) => line()))
      news.show(
        items.slice(0, lines.length).map(({ key }) => key),
        signal,
      )
      return lines.join('\n') || 'No news.'
    },
  }),
}
