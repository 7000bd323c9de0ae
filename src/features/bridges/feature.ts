import { defineFeature } from '../../core/feature.js'
import type { Finding } from '../../core/reports.js'
import { mailFeature } from '../mail/feature.js'
import { Bridges } from './bridges.js'
import { bridgesOperations } from './operations.js'
import type { Bridge } from './reports.js'

/** Mirrors channels to and from hubs and Nostr relays. */
export const bridgesFeature = defineFeature({
  needs: { mail: mailFeature },
  operations: bridgesOperations,
  create(core, { mail }): Bridges {
    const bridges = new Bridges(core, () => mail.settings.handle)
    core.boundary.addConsequence(() => bridges.list().map(describeExposure).join(' ') || undefined)
    return bridges
  },
  start: (bridges) => bridges.start(),
  stop: (bridges) => bridges.stop(),
  status(service): { bridges?: Bridge[] } {
    const bridges = service.list()
    return bridges.length > 0 ? { bridges } : {}
  },
  diagnose: (bridges) => bridges.list().flatMap(checkBridge),
})

function describeExposure({ url, channels }: Bridge): string {
  return `A bridge would go on mirroring ${channels.map(({ name }) => `#${name}`).join(', ')} with ${url}, members' posts included.`
}

function checkBridge({ url, channels }: Bridge): Finding[] {
  return channels.map(({ name, trouble }) =>
    trouble
      ? { check: 'bridges', level: 'warning', message: `#${name} does not cross to ${url}: ${trouble}.` }
      : { check: 'bridges', level: 'ok', message: `#${name} crosses to ${url}.` },
  )
}
