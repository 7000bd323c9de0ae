import type { History, Holdings } from '../history.js'
import { noContradiction, oneLiveClaim, talliesAgree, tasksAgree } from './ledgers.js'
import {
  deliveredOnce,
  deliveredToAll,
  digestsAgree,
  keptByAuthor,
  mailSettled,
  stableCursors,
} from './messages.js'

type Check = (history: History, nodes: Holdings[]) => Iterable<string>

export interface Violation {
  check: string
  message: string
  /** No amount of waiting would mend it. */
  isLasting: boolean
}

const noMishap: Check = ({ mishaps }) => new Set(mishaps)

const ALWAYS: Record<string, Check> = {
  noMishap,
  keptByAuthor,
  stableCursors,
  deliveredOnce,
  noContradiction,
  oneLiveClaim,
}
const IN_THE_END: Record<string, Check> = {
  digestsAgree,
  deliveredToAll,
  mailSettled,
  talliesAgree,
  tasksAgree,
}

export function judge(history: History, nodes: Holdings[]): Violation[] {
  return Object.entries({ ...ALWAYS, ...IN_THE_END }).flatMap(([check, find]) =>
    [...find(history, nodes)].map((message) => ({ check, message, isLasting: check in ALWAYS })),
  )
}
