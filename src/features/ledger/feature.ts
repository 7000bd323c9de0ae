import { defineFeature } from '../../core/feature.js'
import type { Finding } from '../../core/reports.js'
import { LedgerClient } from './client.js'
import { ledgerOperations } from './operations.js'
import { Pins } from './pins.js'
import { adviceOnHeld, Sequencer } from './sequencer.js'
import { LedgerStates } from './states.js'

export interface LedgerService {
  states: LedgerStates
  client: LedgerClient
  sequencer: Sequencer
}

/** What polls and tasks share: their state, the sequencer that answers as their ledger, and the client that asks one. */
export const ledgerFeature = defineFeature({
  needs: {},
  operations: ledgerOperations,
  create(core): LedgerService {
    const { publicKey } = core.key.identity
    const { admission } = core.channels
    const states = new LedgerStates(core.store, publicKey)
    const sequencer = new Sequencer(core, states)
    const pinParts = { publicKey, admission, states, assignments: sequencer.assignments }
    core.retention.pruner.exempt((log, floor) => new Pins(pinParts, log, floor))
    core.boundary.addConsequence(() => describeOpen(sequencer.assignments.open().length))
    return { states, sequencer, client: new LedgerClient(core, states, sequencer) }
  },
  start: ({ sequencer }) => sequencer.start(),
  stop({ states, sequencer }): Promise<void> {
    states.stop()
    return sequencer.stop()
  },
  status({ sequencer }): { held?: number } {
    const held = sequencer.assignments.held().length
    return held > 0 ? { held } : {}
  },
  diagnose({ sequencer }, { home }): Finding[] {
    const held = sequencer.assignments.held()
    return held.length > 0 ? [{ check: 'ledger', level: 'problem', message: adviceOnHeld(home, held) }] : []
  },
  metrics: ({ sequencer }) => [
    [
      'rookery_ledgers_held',
      'Polls and tasks that wait for "rookery resume".',
      sequencer.assignments.held().length,
    ],
  ],
})

function describeOpen(count: number): string | undefined {
  if (count === 0) return undefined
  const subjects = count === 1 ? '1 open poll or task' : `${count} open polls or tasks`
  return `It is the ledger of ${subjects}, in which agents outside the team could no longer take part.`
}
