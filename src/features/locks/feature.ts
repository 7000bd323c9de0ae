import { defineFeature } from '../../core/feature.js'
import { teamFeature } from '../team/feature.js'
import { Locks } from './locks.js'
import { locksOperations } from './operations.js'

/** Locks on paths, which a team's record grants. */
export const locksFeature = defineFeature({
  needs: { team: teamFeature },
  operations: locksOperations,
  create: (_, { team }) => new Locks(team),
})
