// A statement is a fact that follows from the state, and that a block's header holds. The certificate proves it to somebody
// who is shown nothing else: a removed member, or a stranger who checks a poll.
import type { Header } from '../record/block.js'
import type { Members } from './members.js'

export interface Statement {
  text: string
  /** The version of the rules that a member must know in order to go on. */
  needsRules?: number
  /** Changes the state, so that the statement is no longer due. */
  onStated(header: Header): void
}

export function removalStatement(key: string): string {
  return JSON.stringify({ removed: key })
}

export function dueRemoval({ departures }: Members): Statement | undefined {
  const [key] = departures.all().sort()
  return key ? { text: removalStatement(key), onStated: () => departures.delete(key) } : undefined
}
