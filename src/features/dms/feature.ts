import { defineFeature } from '../../core/feature.js'
import { DirectMessages } from './direct-messages.js'
import { dmsOperations } from './operations.js'

/** SwarmRelay's direct messages and vaults. */
export const dmsFeature = defineFeature({
  needs: {},
  operations: dmsOperations,
  create: (core) => new DirectMessages(core),
})
