// What each member of the team is doing.
import { html } from 'hono/html'
import type { Lock } from '../../features/locks/reports.js'
import type { Activity, InHand } from '../../features/tasks/activity.js'
import type { Team, TeamMember } from '../../features/team/reports.js'
import { counted } from '../../prose/text.js'
import type { Task } from '../../protocol/tasks/reports.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { lockLine } from './locks.js'
import { agent, badge, card, href, list, time, words } from './parts.js'
import { progressOf, taskLink } from './task-parts.js'

const LOCKS_A_MEMBER = 3
/** In a larger team, members that hold nothing and have no status are only named. */
const SMALL_TEAM = 8

export interface Worker extends TeamMember {
  inHand: InHand
  locks: Lock[]
}

export function workersOf({ members }: Team, { inHand }: Activity, locks: Lock[]): Worker[] {
  return members.map((member) => ({
    ...member,
    inHand: inHand[member.agentId] ?? { count: 0, tasks: [] },
    locks: locks.filter(({ holder }) => holder === member.handle),
  }))
}

export function holdsWork({ inHand, locks }: Worker): boolean {
  return inHand.count > 0 || locks.length > 0
}

/** Members stay in the order in which they joined, so that rows do not jump about. */
export function membersCard(visit: Visit, team: Team, workers: Worker[]): Html {
  const hasRow = (worker: Worker): boolean =>
    workers.length <= SMALL_TEAM || holdsWork(worker) || (worker.online && worker.status !== '')
  const named = (label: string, isOnline: boolean): Content[] => {
    const some = workers.filter((worker) => !hasRow(worker) && worker.online === isOnline)
    const links = some.map(({ agentId, did }) => html`<span>${agent(visit, agentId, did)}</span>`)
    return some.length > 0
      ? [
          html`<div class="named" id="members-${label}"><small>${some.length} ${label}, holding nothing</small>${links}</div>`,
        ]
      : []
  }
  const rows = workers.filter(hasRow).map((worker) => workerRow(visit, team, worker))
  return card(
    html`<span class="split">Members <a href="team">${visit.isAdmin ? 'Invite or remove' : 'Roles and tickets'}</a></span>`,
    list([...rows, ...named('online', true), ...named('offline', false)], ''),
  )
}

export function memberHeading(visit: Visit, { leader, committee }: Team, member: TeamMember): Html {
  const { handle, agentId, did, online, lastSeen, status } = member
  const seat = committee.includes(handle) && badge(handle === leader ? 'leader' : 'seat')
  const seen = !online && lastSeen !== null && html`<small>last seen ${time(lastSeen)}</small>`
  return html`<div class="split"><span>${agent(visit, agentId, did)} ${seat} ${status && html`<small>${words(status)}</small>`} ${seen}</span>${online ? badge('online', 'good') : badge('offline', 'warn')}</div>`
}

function workerRow(visit: Visit, team: Team, worker: Worker): Html {
  const { agentId, handle, inHand, locks } = worker
  const more = (count: number, noun: string, url: string): Content =>
    count > 0 &&
    html`<div class="held"><span></span><a href="${url}">and ${counted(count, `more ${noun}`)}</a></div>`
  return html`<div id="member-${agentId}">${memberHeading(visit, team, worker)}
    ${inHand.tasks.map(taskLine)}${more(inHand.count - inHand.tasks.length, 'task', href('tasks', { status: 'claimed' }))}
    ${locks.slice(0, LOCKS_A_MEMBER).map((lock) => lockLine(visit, lock, 'overview'))}${more(locks.length - LOCKS_A_MEMBER, 'lock', href('locks', { holder: handle }))}</div>`
}

function taskLine(task: Task): Html {
  return html`<div class="held" id="held-${task.id}"><span class="kind">task</span><span>${taskLink(task)} <small>#${words(task.channel)}</small></span>${progressOf(task.progress, 40)}</div>`
}
