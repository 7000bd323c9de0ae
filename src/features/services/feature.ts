import { defineFeature } from '../../core/feature.js'
import type { Finding } from '../../core/reports.js'
import { teamFeature } from '../team/feature.js'
import type { OfferedService } from '../team/reports.js'
import { transferFeature } from '../transfer/feature.js'
import { Exposures } from './exposures.js'
import { Forwards } from './forwards.js'
import { Offers } from './offers.js'
import { servicesOperations } from './operations.js'

export interface HttpServices {
  exposures: Exposures
  forwards: Forwards
  offers: Offers
}

/** Local HTTP services that this agent offers by name, and loopback ports for those of others. */
export const servicesFeature = defineFeature({
  needs: { team: teamFeature, transfer: transferFeature },
  operations: servicesOperations,
  create(core, { team, transfer: { streams } }): HttpServices {
    const exposures = new Exposures(core, team, streams)
    const offers = new Offers(core, exposures)
    team.servicesOf = (did): Promise<OfferedService[]> => offers.of(did)
    core.boundary.addConsequence(() => exposures.describeForNewTeam())
    return { exposures, offers, forwards: new Forwards(core, streams) }
  },
  async load({ exposures, offers }): Promise<void> {
    await exposures.serve()
    await offers.serve()
  },
  start: ({ forwards }) => forwards.start(),
  stop({ exposures, forwards }): Promise<void> {
    exposures.stop()
    return forwards.stop()
  },
  diagnose: ({ forwards }) =>
    forwards.problems().map((message): Finding => ({ check: 'forwards', level: 'problem', message })),
})
