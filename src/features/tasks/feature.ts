import { defineFeature } from '../../core/feature.js'
import { ledgerFeature } from '../ledger/feature.js'
import { Tasks } from './tasks.js'

export const tasksFeature = defineFeature({
  needs: { ledger: ledgerFeature },
  create: ({ key }, { ledger }) => new Tasks(key, ledger.client),
})
