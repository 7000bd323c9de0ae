// Which members should hold the seats, and the one change that leads there. The leader asks whenever its tail is empty.
import { LIMITS } from '../limits.js'
import { keyOfSeat, type Seat } from './block.js'
import { majorityOf } from './certificate.js'

/** An eligible member, or one that holds a seat, as the leader sees it. */
export interface Candidate {
  key: string
  isEligible: boolean
  /** The seat that its present store would hold. Undefined if that is not known. */
  seat: Seat | undefined
  isOnline: boolean
  /** It has been silent for so long that a standby may take its seat. */
  isLost: boolean
  isCaughtUp: boolean
}

/** `handOverTo` means that the leader's own seat is the next to go. */
export type SeatingStep = { seats: Seat[] } | { handOverTo: Seat[] }

export function nextSeating(seats: Seat[], leader: Seat, candidates: Candidate[]): SeatingStep | undefined {
  const holderOf = (seat: Seat): Candidate | undefined =>
    candidates.find(({ key }) => key === keyOfSeat(seat))
  const isOnline = (seat: Seat): boolean => holderOf(seat)?.seat === seat && holderOf(seat)?.isOnline === true
  // A change that the seats which are online could not certify would stop the record.
  const canWork = (next: Seat[]): boolean => next.filter(isOnline).length >= majorityOf(next)

  const wanted = wantedSeats(seats, leader, candidates)
  if (seats.length <= wanted.length) {
    const isReady = (seat: Seat): boolean =>
      holderOf(seat)?.isCaughtUp === true && !seats.map(keyOfSeat).includes(keyOfSeat(seat))
    const newcomer = wanted.find((seat) => isReady(seat) && canWork([...seats, seat]))
    if (newcomer) return { seats: [...seats, newcomer] }
  }

  const without = (seat: Seat): Seat[] => seats.filter((other) => other !== seat)
  // One that has been removed or demoted goes first, since as one of the last two it could stop the record.
  const mayStay = (seat: Seat): number => Number(isRightful(seat, holderOf(seat)))
  const leaving = seats
    .filter((seat) => !wanted.includes(seat))
    .filter((seat) => seats.length > wanted.length || !mayStay(seat))
    .sort(
      (a, b) =>
        mayStay(a) - mayStay(b) ||
        Number(a === leader) - Number(b === leader) ||
        Number(isOnline(a)) - Number(isOnline(b)),
    )
    .find((seat) => canWork(without(seat)))
  if (!leaving) return undefined
  return leaving === leader ? { handOverTo: wanted } : { seats: without(leaving) }
}

/** Whether its holder is still eligible, and still has the store that was seated. */
function isRightful(seat: Seat, holder: Candidate | undefined): boolean {
  return holder?.isEligible === true && (holder.seat ?? seat) === seat
}

/** An odd number of seats. Only members that are present make it grow, and silence never makes it shrink. */
function wantedSeats(seats: Seat[], leader: Seat, candidates: Candidate[]): Seat[] {
  const held = candidates.flatMap((holder) => {
    const seat = seats.find((each) => keyOfSeat(each) === holder.key)
    return seat && isRightful(seat, holder) ? [{ ...holder, seat }] : []
  })
  const standbys = candidates
    .filter(
      ({ key, isEligible, isOnline }) => isEligible && isOnline && !held.some((each) => each.key === key),
    )
    .sort((a, b) => Number(b.isCaughtUp) - Number(a.isCaughtUp))
  const kept = held
    .filter(({ isLost }) => !isLost)
    .sort(
      (a, b) =>
        Number(b.seat === leader) - Number(a.seat === leader) || Number(b.isOnline) - Number(a.isOnline),
    )
  const present = [...kept, ...standbys]
  const inOrder = [...present, ...held.filter(({ isLost }) => isLost)]
  const count = Math.min(Math.max(present.length, Math.min(inOrder.length, seats.length)), LIMITS.teamSeats)
  return inOrder.slice(0, count % 2 === 1 ? count : Math.max(count - 1, 0)).flatMap(({ seat }) => seat ?? [])
}
