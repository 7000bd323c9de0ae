import { z } from 'zod'
import { operationsOn } from '../../core/operation.js'
import type { SendBudget } from './budget.js'

const { operation } = operationsOn<SendBudget>()
const sendLimits = { perHour: z.int().min(1), perDay: z.int().min(1) }

export const budgetOperations = {
  'budget.left': operation(sendLimits, (limits, budget) => budget.left(limits)),
  'budget.spend': operation(sendLimits, (limits, budget) => budget.spend(limits)),
  'budget.refund': operation({ spentAt: z.int() }, ({ spentAt }, budget) => budget.refund(spentAt)),
}
