import { defineFeature } from '../../core/feature.js'
import type { Finding } from '../../core/reports.js'
import { diagnoseTeam, healthOf, metricsOf } from './health.js'
import { teamOperations } from './operations.js'
import type { TeamHealth } from './reports.js'
import { joinIfFollowing } from './shared-channels.js'
import { TeamService, type TeamSetup } from './team.js'

/** A start waits this long for a leader, so that the first call finds one. */
const SETTLE_MS = 1500

/** A closed set of named agents, and the record that they share. */
export const teamFeature = defineFeature({
  needs: {},
  operations: teamOperations,
  create: (core, _, setup: TeamSetup) => new TeamService(core, setup),
  load(team): Promise<void> {
    team.core.network.gossip.onTopic((topic) => joinIfFollowing(team, topic))
    return team.load()
  },
  start: (team) => team.membership?.start(),
  settle: async ({ membership, core }) => {
    if (core.network.peerCount > 0 || membership?.copy.head.seats.length === 1)
      await membership?.untilLed(SETTLE_MS)
  },
  stop: (team) => team.stop(),
  close: (team) => team.close(),
  status(team): { team?: TeamHealth; exclusion?: string } {
    if (team.membership) return { team: healthOf(team.membership) }
    return team.marker ? { exclusion: team.describeExclusion() } : {}
  },
  diagnose(team, { home }): Finding[] {
    if (team.membership) return diagnoseTeam(team.membership, home)
    return team.marker ? [{ check: 'team', level: 'problem', message: team.describeExclusion() }] : []
  },
  metrics: ({ membership }) => (membership ? metricsOf(membership) : []),
})
