import { z } from 'zod'
import { absolutePath, agent } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import type { ErrorReport } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { leaseKindSchema } from '../../protocol/team/leases.js'
import { capabilitiesSchema, handleSchema } from '../../protocol/team/members.js'
import { exportRecord, leave, memberMeant, remove, upgrade } from './administration.js'
import { listAgents } from './agents.js'
import { found, join } from './entering.js'
import { reportOf } from './health.js'
import { invitationsOf, invite, revoke } from './inviting.js'
import { readRecoveryFile, recover } from './recovery.js'
import type { Team } from './reports.js'
import { followChannels } from './shared-channels.js'
import type { TeamService } from './team.js'

const DAY_MS = 86_400_000
const CATCH_UP_MS = 2000

const { operation } = operationsOn<TeamService>()
const name = z
  .string()
  .trim()
  .toLowerCase()
  .transform((typed) => typed.replace(/^@/, ''))
  .pipe(handleSchema)
const capabilities = z
  .array(z.string().trim())
  .transform((given) => [...new Set(given)])
  .pipe(capabilitiesSchema)
const flag = z.boolean().default(false)
const entry = { as: name, capabilities: capabilities.default([]), yes: flag }

/** How long a call waits for the record. */
export const timeoutMs = z.int().min(1).max(LIMITS.longestWaitMs).optional()

const show = (team: TeamService): Team => reportOf(team.demandMembership())

export const teamOperations = {
  'team.create': operation({ name, ...entry, recoveryFile: absolutePath.optional() }, (input, team) =>
    team.steps.run(async () => {
      const recoveryFile = await found(team, input.name, { ...input, handle: input.as }, input.recoveryFile)
      return { ...show(team), recoveryFile }
    }),
  ),
  'team.join': operation({ ticket: z.string(), ...entry }, (input, team, { signal }) =>
    team.steps.run(() =>
      join(team, input.ticket, { ...input, handle: input.as }, signal).then(() => show(team)),
    ),
  ),
  'team.invite': operation(
    {
      admin: flag,
      committee: flag,
      uses: z.int().min(1).max(LIMITS.ticketUses).default(1),
      expiresMs: z.int().min(1).max(LIMITS.ticketLifeMs).default(DAY_MS),
      replace: agent.optional(),
    },
    async ({ admin, committee, uses, expiresMs, replace }, team, { core }) => {
      const replaces = replace === undefined ? null : await memberMeant(team, replace)
      return invite(team.demandMembership(), core.network, {
        admin,
        committee,
        uses,
        lifeMs: expiresMs,
        replaces,
      })
    },
  ),
  'team.tickets': operation({}, (_, team) => invitationsOf(team.demandMembership())),
  'team.revoke': operation({ ticket: z.string().min(1) }, ({ ticket }, team) =>
    revoke(team.demandMembership(), ticket),
  ),
  'team.show': operation({}, (_, team) => show(team)),
  /** Before a read of this member's copy. With no quorum it gives up soon, and that copy has to do. */
  'team.catchUp': operation({}, (_, team) => team.demandMembership().untilLed(CATCH_UP_MS)),
  'team.followChannels': operation({}, (_, team) => followChannels(team)),
  'team.update': operation(
    {
      as: name.optional(),
      capabilities: capabilities.optional(),
      status: z.string().trim().max(LIMITS.statusTextLength).optional(),
    },
    async ({ as: handle, capabilities, status }, team) => {
      const { writer, presence, copy } = team.demandMembership()
      if (handle || capabilities) await writer.write({ op: 'describe', handle, capabilities })
      if (status !== undefined) presence.setText(status.replace(/\s+/g, ' '))
      await copy.storage.flush()
      return show(team)
    },
  ),
  'team.role': operation(
    { agent, admin: z.boolean().optional(), committee: z.boolean().optional() },
    async ({ agent, ...roles }, team) => {
      await team
        .demandMembership()
        .writer.write({ op: 'setRoles', key: await memberMeant(team, agent), ...roles })
      return show(team)
    },
  ),
  'team.remove': operation({ agent }, async ({ agent }, team) => {
    const [membership, key] = [team.demandMembership(), await memberMeant(team, agent)]
    if (key === membership.self) return team.steps.run(() => leave(team, false))
    await remove(membership, key)
    return show(team)
  }),
  'team.leave': operation({ force: flag }, ({ force }, team) => team.steps.run(() => leave(team, force))),
  'team.recover': operation({ file: absolutePath, yes: flag }, ({ file, yes }, team, { signal }) =>
    team.steps.run(async () => {
      await recover(team, await readRecoveryFile(team, file), yes, signal)
      return show(team)
    }),
  ),
  /** For a caller that has read the file itself, as from a pipe, so that the key need not touch this disk. */
  'team.recoverFromText': operation(
    { source: z.string(), text: z.string(), yes: flag },
    ({ source, text, yes }, team, { signal }) =>
      team.steps.run(async () => {
        await recover(team, { source, bytes: Buffer.from(text) }, yes, signal)
        return show(team)
      }),
  ),
  'team.upgrade': operation({}, (_, team) => upgrade(team.demandMembership()).then(() => show(team))),
  'team.export': operation({ file: absolutePath }, ({ file }, team) => exportRecord(team, file)),
  /** For a holder. It answers, with the reason, once its lease is no longer in the record. */
  'leases.untilLost': operation(
    { kind: leaseKindSchema, name: z.string(), token: z.int() },
    async ({ kind, name, token }, team, { signal }): Promise<ErrorReport> => {
      const membership = team.demandMembership()
      const { copy } = membership
      await membership.until(() => copy.rules.leases.get(kind, name)?.token !== token, { signal })
      return kind === 'task' && copy.rules.tasks.table.get(name)?.status === 'cancelled'
        ? { code: 'task_cancelled', message: `${name} has been cancelled.` }
        : { code: 'lease_expired', message: `The lease of ${name} has ended.` }
    },
  ),
  'agents.list': operation(
    { capability: z.string().trim().optional(), online: z.boolean().optional() },
    (filter, team) => listAgents(team, filter),
  ),
}
