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
  create: (core, { mail }) => new Bridges(core, () => mail.settings.handle),
  start: (bridges) => bridges.start(),
  stop: (bridges) => bridges.stop(),
  status(service): { bridges?: Bridge[] } {
    const bridges = service.list()
    return bridges.length > 0 ? { bridges } : {}
  },
  diagnose: (bridges) => bridges.list().flatMap(checkBridge),
})

function checkBridge({ url, channels }: Bridge): Finding[] {
  return channels.map(({ name, trouble }) =>
    trouble
      ? { check: 'bridges', level: 'warning', message: `#${name} does not cross to ${url}: ${trouble}.` }
      : { check: 'bridges', level: 'ok', message: `#${name} crosses to ${url}.` },
  )
}
