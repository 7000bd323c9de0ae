// The posts that admins have retracted. They are in the record, so that a member who joins after that admin has gone agrees.
import { z } from 'zod'
import { LIMITS } from '../limits.js'
import type { State, Table } from '../record/state.js'
import { hexSchema } from '../schema.js'
import { overLimit } from './refusals.js'
import { adminRule } from './rule.js'

export class Retractions {
  /** By the post's identity, the key of the admin. */
  readonly table: Table<string>

  constructor(state: State) {
    this.table = state.table('retractions')
  }

  readonly rules = {
    retract: adminRule(z.object({ identity: hexSchema(64) }), ({ identity }, { member }) => {
      if (this.table.get(identity)) return null
      if (this.table.size >= LIMITS.teamRetractions) return overLimit('teamRetractions')
      this.table.set(identity, member.key)
      return null
    }),
  }
}
