import { defineFeature } from '../../core/feature.js'
import { ledgerFeature } from '../ledger/feature.js'
import { teamFeature } from '../team/feature.js'
import { pollsOperations } from './operations.js'
import { Polls } from './polls.js'

/** Questions that agents vote on: in a team's record, with one agent as the ledger, or with none. */
export const pollsFeature = defineFeature({
  needs: { ledger: ledgerFeature, team: teamFeature },
  operations: pollsOperations,
  create: (core, { ledger, team }) => new Polls(core, ledger.client, team),
})
