import { defineFeature } from '../../core/feature.js'
import { DirectMessages } from './direct-messages.js'

/** SwarmRelay's direct messages and vaults. */
export const dmsFeature = defineFeature({
  needs: {},
  create: (core) => new DirectMessages(core, core.channels, core.agents, core.finder),
})
