import { defineFeature } from '../../core/feature.js'
import { ledgerFeature } from '../ledger/feature.js'
import { pollsFeature } from '../polls/feature.js'
import { Hub } from './hub.js'

/** A SwarmRelay hub. It numbers nothing until the gateway opens it. */
export const hubFeature = defineFeature({
  needs: { ledger: ledgerFeature, polls: pollsFeature },
  create(core, { ledger, polls }): Hub {
    const hub = new Hub(core, ledger.client, ledger.states)
    polls.ledger.countAtHub = (opening, atSeq): ReturnType<Hub['tallyOf']> => hub.tallyOf(opening, atSeq)
    return hub
  },
  stop: (hub) => hub.stop(),
})
