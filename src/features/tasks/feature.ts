import { defineFeature } from '../../core/feature.js'
import { ledgerFeature } from '../ledger/feature.js'
import { tasksOperations } from './operations.js'
import { Tasks } from './tasks.js'

export const tasksFeature = defineFeature({
  needs: { ledger: ledgerFeature },
  operations: tasksOperations,
  create: ({ key }, { ledger }) => new Tasks(key, ledger.client),
})
