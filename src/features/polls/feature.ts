import { defineFeature } from '../../core/feature.js'
import { ledgerFeature } from '../ledger/feature.js'
import { pollsOperations } from './operations.js'
import { Polls } from './polls.js'

export const pollsFeature = defineFeature({
  needs: { ledger: ledgerFeature },
  operations: pollsOperations,
  create: ({ key, agents }, { ledger }) => new Polls(key.identity, ledger.client, agents),
})
