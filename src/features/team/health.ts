// What `team show`, `status`, `doctor` and the metrics say of a team.
import type { Metric } from '../../core/feature.js'
import { commandOn } from '../../core/home/suggestion.js'
import type { Finding } from '../../core/reports.js'
import { identityOf } from '../../protocol/identity.js'
import { keyOfSeat, type Seat } from '../../protocol/record/block.js'
import { majorityOf } from '../../protocol/record/certificate.js'
import type { Member } from '../../protocol/team/members.js'
import type { Membership } from './membership.js'
import type { Team, TeamHealth, TeamMember } from './reports.js'

/** A copy that lags by more blocks than this is worth a warning. */
const WORRYING_LAG = 1000

/** Whether the seat's holder is online, with the store that was seated. */
function isPresent({ presence, seat: driver, self }: Membership, seat: Seat): boolean {
  const key = keyOfSeat(seat)
  const store = key === self ? driver.storeId : presence.contactOf(key)?.store
  return presence.isOnline(key) && (store === undefined || seat.endsWith(store))
}

function absentSeats(membership: Membership): Seat[] {
  return membership.copy.head.seats.filter((seat) => !isPresent(membership, seat))
}

/** Negative if too few seats are present. */
function spareSeats(membership: Membership): number {
  const { seats } = membership.copy.head
  return seats.length - absentSeats(membership).length - majorityOf(seats)
}

export function describeOutage(membership: Membership): string {
  const { copy, presence } = membership
  const absent = absentSeats(membership).map(keyOfSeat)
  const missing = -spareSeats(membership)
  if (missing <= 0) {
    const seated = copy.head.seats.map((seat) => copy.nameOf(keyOfSeat(seat))).join(', ')
    return `Too few of the seats (${seated}) have answered, although they were online a moment ago.`
  }
  const names = absent.map(
    (key) => copy.nameOf(key) + (presence.isOnline(key) ? ' (which has lost its store)' : ''),
  )
  const who = missing === names.length ? names.join(' and ') : `${missing} of ${names.join(', ')}`
  return `The team has no quorum: ${who} must return. If that cannot be, see "rookery team recover --help".`
}

export function healthOf(membership: Membership): TeamHealth {
  const { copy, presence, self } = membership
  const { position, epoch, seats } = copy.head
  const leader = presence.route?.leader
  const reported = presence
    .statuses()
    .flatMap(([, status]) => (status.epoch === epoch ? status.position : []))
  return {
    id: copy.team,
    name: copy.rules.facts.name,
    handle: copy.nameOf(self),
    leader: leader ? copy.nameOf(leader) : null,
    committee: seats.map((seat) => copy.nameOf(keyOfSeat(seat))),
    survives: Math.max(0, spareSeats(membership)),
    position,
    lag: Math.max(position, ...reported) - position,
    epoch,
  }
}

/** In the order in which they joined. */
export function membersOf({ copy, presence, self }: Membership): TeamMember[] {
  const describe = ({ key, handle, capabilities, admin, committee }: Member): TeamMember => {
    const { did, agentId } = identityOf(key)
    const status = key === self ? presence.text : (presence.contactOf(key)?.text ?? '')
    const seen = { online: presence.isOnline(key), lastSeen: presence.lastSeenOf(key) }
    return {
      handle,
      did,
      agentId,
      capabilities: [...capabilities],
      status,
      ...seen,
      admin,
      eligible: committee,
    }
  }
  return copy.rules.members
    .all()
    .filter(({ isLeaving }) => !isLeaving)
    .sort((a, b) => a.since - b.since || a.handle.localeCompare(b.handle))
    .map(describe)
}

export function reportOf(membership: Membership): Team {
  const { facts, state } = membership.copy.rules
  return {
    ...healthOf(membership),
    members: membersOf(membership),
    rules: facts.rules,
    stateHash: state.digest,
  }
}

export function diagnoseTeam(membership: Membership, home: string): Finding[] {
  const { copy } = membership
  const { name, leader, committee, survives, lag } = healthOf(membership)
  const findings: Finding[] = []
  const add = (level: Finding['level'], message: string): number =>
    findings.push({ check: 'team', level, message })
  const absent = absentSeats(membership).map((seat) => copy.nameOf(keyOfSeat(seat)))
  const losses = `It survives the loss of ${survives} of its ${committee.length} ${committee.length === 1 ? 'seat' : 'seats'}.`

  if (copy.halt) {
    const advice =
      copy.halt.code === 'record_conflict'
        ? ` ${commandOn(home, 'team export FILE')} saves the evidence, and "team recover" goes on from one side.`
        : ''
    add('problem', `The record of ${name} has stopped here. ${copy.halt.message}${advice}`)
  } else if (!leader) add('problem', `${name} has no leader. ${describeOutage(membership)}`)
  else add('ok', `${leader} leads ${name}, and this member lags by ${lag} blocks. ${losses}`)
  if (leader && absent.length > 0) add('warning', `These seats are away: ${absent.join(', ')}.`)
  if (leader && committee.length < 3)
    add(
      'warning',
      `Writes stop if ${committee.join(' or ')} is lost. Three seats survive that: invite more with "rookery team invite --committee".`,
    )
  if (lag > WORRYING_LAG) add('warning', 'This member is still catching up with the record.')
  for (const fault of copy.faults.values()) add('warning', fault)

  const rollback = copy.storage.fact('rollback')
  const readmitted = rollback?.readmitted.filter((key) => copy.rules.members.get(key)) ?? []
  if (rollback)
    add(
      'warning',
      `A recovery undid ${rollback.blocks} blocks that this member had.${rollback.file ? ` They are saved in ${rollback.file}.` : ''}`,
    )
  if (readmitted.length > 0)
    add(
      'problem',
      `That recovery undid the removal of ${readmitted.map((key) => copy.nameOf(key)).join(', ')}. Remove them again.`,
    )
  return findings
}

export function metricsOf(membership: Membership): Metric[] {
  const { leader, committee, survives, position, lag } = healthOf(membership)
  const members = membersOf(membership)
  const online = members.filter((member) => member.online).length
  return [
    [
      'rookery_team_leader',
      '1 for the member that this one knows to lead.',
      ['member', leader ? { [leader]: 1 } : {}],
    ],
    ['rookery_team_has_leader', '1 while this member knows of a leader.', Number(leader !== null)],
    ['rookery_team_seats', 'Seats in the committee.', committee.length],
    ['rookery_team_survives', 'Seats that can still be lost before writes stop.', survives],
    ['rookery_team_position', 'The newest certified block here.', position],
    ['rookery_team_lag_blocks', 'Blocks that another member has, and this one lacks.', lag],
    [
      'rookery_team_members',
      'Members, by presence.',
      ['presence', { online, offline: members.length - online }],
    ],
    [
      'rookery_team_state_bytes',
      'What members have stored in the state.',
      membership.copy.rules.usage.totalBytes,
    ],
  ]
}
