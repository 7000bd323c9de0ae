import { defineFeature } from '../../core/feature.js'
import { teamFeature } from '../team/feature.js'
import { kvOperations } from './operations.js'
import { SharedValues } from './shared-values.js'

/** Values that a team shares, each under a key. */
export const kvFeature = defineFeature({
  needs: { team: teamFeature },
  operations: kvOperations,
  create: (_, { team }) => new SharedValues(team),
})
