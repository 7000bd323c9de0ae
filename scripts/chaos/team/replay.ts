// Turns the certified blocks into a list of what was asked and what was answered. The checks judge that list by their
// own reckoning, so they do not rest on the rules' tables.
import type { Json } from '../../../dist/protocol/json.js'
import type { Block, Header } from '../../../dist/protocol/record/block.js'
import { type Request, requestsIn } from '../../../dist/protocol/record/request.js'
import { isTeamRefusal } from '../../../dist/protocol/team/refusals.js'
import { type Operation, TeamRules } from '../../../dist/protocol/team/rules.js'

/** An operation that was not refused. `gone` stands for the moment at which a removal takes effect. */
export interface Step {
  header: Header
  member: string
  operation: Operation | { op: 'gone' }
  result: Json
}

export function replay(blocks: Block[]): { rules: TeamRules; steps: Step[] } {
  const rules = new TeamRules()
  const steps: Step[] = []
  rules.members.onGone.push((member, header) =>
    steps.push({ header, member, operation: { op: 'gone' }, result: null }),
  )
  for (const block of blocks) {
    const [{ header }, requests] = [block, requestsIn(block)]
    rules.onApplied = (member, { id, results }): void => {
      const { operations } = requests.find((request) => request.id === id) as Request
      for (const [index, result] of results.entries())
        if (!isTeamRefusal(result))
          steps.push({ header, member, operation: operations[index] as Operation, result })
    }
    rules.apply(header, requests)
  }
  return { rules, steps }
}
