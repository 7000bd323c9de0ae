import { defineFeature } from '../../core/feature.js'
import { SendBudget } from './budget.js'

/** The limit on what models send through MCP. */
export const budgetFeature = defineFeature({
  needs: {},
  create: ({ store }) => new SendBudget(store.records('facts')),
})
