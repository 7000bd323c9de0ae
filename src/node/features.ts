// The features of a whole node, and their operations.

import type { Feature } from '../core/feature.js'
import { bridgesFeature } from '../features/bridges/feature.js'
import { bridgesOperations } from '../features/bridges/operations.js'
import { budgetFeature } from '../features/budget/feature.js'
import { budgetOperations } from '../features/budget/operations.js'
import { dmsFeature } from '../features/dms/feature.js'
import { dmsOperations } from '../features/dms/operations.js'
import { groupsFeature } from '../features/groups/feature.js'
import { groupsOperations } from '../features/groups/operations.js'
import { hooksFeature } from '../features/hooks/feature.js'
import { hooksOperations } from '../features/hooks/operations.js'
import { hubFeature } from '../features/hub/feature.js'
import { inboxFeature } from '../features/inbox/feature.js'
import { inboxOperations } from '../features/inbox/operations.js'
import { ledgerFeature } from '../features/ledger/feature.js'
import { ledgerOperations } from '../features/ledger/operations.js'
import { mailFeature } from '../features/mail/feature.js'
import { mailOperations } from '../features/mail/operations.js'
import { pollsFeature } from '../features/polls/feature.js'
import { pollsOperations } from '../features/polls/operations.js'
import { tasksFeature } from '../features/tasks/feature.js'
import { tasksOperations } from '../features/tasks/operations.js'
import { transferFeature } from '../features/transfer/feature.js'
import { transferOperations } from '../features/transfer/operations.js'

export const FEATURES: Feature[] = [
  transferFeature,
  mailFeature,
  ledgerFeature,
  pollsFeature,
  tasksFeature,
  groupsFeature,
  dmsFeature,
  inboxFeature,
  hooksFeature,
  hubFeature,
  bridgesFeature,
  budgetFeature,
]

export const featureOperations = {
  ...transferOperations,
  ...mailOperations,
  ...ledgerOperations,
  ...pollsOperations,
  ...tasksOperations,
  ...groupsOperations,
  ...dmsOperations,
  ...inboxOperations,
  ...hooksOperations,
  ...bridgesOperations,
  ...budgetOperations,
}
