import { defineFeature } from '../../core/feature.js'
import { SendBudget } from './budget.js'
import { budgetOperations } from './operations.js'

/** The limit on what models send through MCP. */
export const budgetFeature = defineFeature({
  needs: {},
  operations: budgetOperations,
  create: ({ store }) => new SendBudget(store.records('facts')),
})
