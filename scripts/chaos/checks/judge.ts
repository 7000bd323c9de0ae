import type { History, NodeState } from '../history.js'
import { noContradiction, oneLiveClaim, talliesAgree, tasksAgree } from './ledgers.js'
import {
  deliveredOnce,
  deliveredToAll,
  digestsAgree,
  keptByAuthor,
  mailSettled,
  stableCursors,
} from './messages.js'

type Check = (history: History, nodes: NodeState[]) => Iterable<string>

export interface Violation {
  check: string
  message: string
  /** No amount of waiting would mend it. */
  isPermanent: boolean
}

const noUnexpectedError: Check = ({ errors }) => new Set(errors)

const ALWAYS: Record<string, Check> = {
  noUnexpectedError,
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

export function judge(history: History, nodes: NodeState[]): Violation[] {
  return Object.entries({ ...ALWAYS, ...IN_THE_END }).flatMap(([check, find]) =>
    [...find(history, nodes)].map((message) => ({ check, message, isPermanent: check in ALWAYS })),
  )
}
