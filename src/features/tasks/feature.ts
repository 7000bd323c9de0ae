import { defineFeature, type Metric } from '../../core/feature.js'
import { ledgerFeature } from '../ledger/feature.js'
import { teamFeature } from '../team/feature.js'
import { tasksOperations } from './operations.js'
import { Tasks } from './tasks.js'
import { countRows } from './team-reading.js'

/** Work that one agent offers and another does: in a team's record, or outside a team with its creator as the ledger. */
export const tasksFeature = defineFeature({
  needs: { ledger: ledgerFeature, team: teamFeature },
  operations: tasksOperations,
  create: (core, { ledger, team }) => new Tasks(core, ledger.client, team),
  metrics({ team: { membership } }): Metric[] {
    if (!membership) return []
    const series = [...countRows(membership.copy).values()].flatMap(({ channel: queue, ...counts }) =>
      Object.entries(counts).map(([status, value]) => ({ labels: { queue, status }, value })),
    )
    return [
      [
        'rookery_tasks',
        "The team's tasks, by queue and status.",
        { labelNames: ['queue', 'status'], series },
      ],
    ]
  },
})
