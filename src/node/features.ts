// The features of a whole node. Their operations come with them.

import type { Feature } from '../core/feature.js'
import { bridgesFeature } from '../features/bridges/feature.js'
import { budgetFeature } from '../features/budget/feature.js'
import { dmsFeature } from '../features/dms/feature.js'
import { groupsFeature } from '../features/groups/feature.js'
import { hooksFeature } from '../features/hooks/feature.js'
import { hubFeature } from '../features/hub/feature.js'
import { inboxFeature } from '../features/inbox/feature.js'
import { kvFeature } from '../features/kv/feature.js'
import { ledgerFeature } from '../features/ledger/feature.js'
import { locksFeature } from '../features/locks/feature.js'
import { mailFeature } from '../features/mail/feature.js'
import { pollsFeature } from '../features/polls/feature.js'
import { servicesFeature } from '../features/services/feature.js'
import { tasksFeature } from '../features/tasks/feature.js'
import { teamFeature } from '../features/team/feature.js'
import { transferFeature } from '../features/transfer/feature.js'

const ALL = [
  teamFeature,
  kvFeature,
  locksFeature,
  transferFeature,
  servicesFeature,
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

export const FEATURES: Feature[] = ALL

/** Turns `A | B` into `A & B`. */
type AllOf<Union> = (Union extends unknown ? (each: Union) => void : never) extends (all: infer All) => void
  ? All
  : never
type OperationsOf<Each> = Each extends { operations?: infer Table }
  ? unknown extends Table
    ? never
    : Table
  : never

export type FeatureOperations = AllOf<OperationsOf<(typeof ALL)[number]>>
