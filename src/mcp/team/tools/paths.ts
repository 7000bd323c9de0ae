import { z } from 'zod'
import { codeOf, RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { clipped, PIECE_BYTES } from '../../fitting.js'
import { quoted } from '../lines.js'
import { covers, type Project } from '../project.js'
import { endOfWait, type TeamCall, teamTool } from '../tool.js'

const paths = z.array(z.string().min(1)).max(LIMITS.locksAtOnce)

function listed(locks: string[], project: Project): string {
  return clipped(locks.map((lock) => project.show(lock)).join(', '), PIECE_BYTES) || 'nothing'
}

/** Names every reservation that is in the way, so that one refusal is enough. */
async function refusalOf(
  wanted: string[],
  project: Project,
  { link, holds }: TeamCall,
): Promise<RookeryError> {
  const obstacles = (await link.call('locks.list', {}))
    .filter(
      ({ name, owner }) =>
        owner !== holds.owner && wanted.some((each) => covers(each, name) || covers(name, each)),
    )
    .slice(0, 5)
    .map(
      ({ name, holder, reason }) =>
        ` @${holder} holds ${project.show(name)}${reason ? `, for ${quoted(reason)}` : ''}.`,
    )
  return new RookeryError('lock_held', `Nothing was reserved.${obstacles.join('')}`)
}

export const pathTools = {
  team_reserve_paths: teamTool({
    description:
      'Reserves files or folders before you edit them, so that no teammate does. You get all or none, until team_release_paths or until you exit.',
    effect: 'works',
    input: {
      paths: paths.min(1).describe('Paths in your project. No globs'),
      reason: z.string().optional(),
      waitSeconds: z.number().min(0).optional().describe('To wait until they are free, at most 45'),
    },
    async run({ paths, reason, waitSeconds = 0 }, call) {
      const { holds, signal } = call
      const project = await call.project()
      const wanted = [...new Set(paths.map((path) => project.lockOn(path)))]
      const waitMs = Math.max(0, Math.ceil(endOfWait(call, waitSeconds) - Date.now()))
      await holds
        .reserve(wanted, { reason: reason?.slice(0, LIMITS.lockReasonLength), waitMs, signal })
        .catch(async (error) => {
          throw codeOf(error) === 'lock_held' ? await refusalOf(wanted, project, call) : error
        })
      return `Reserved ${listed(wanted, project)}.`
    },
  }),

  team_release_paths: teamTool({
    description: 'Gives up your reservations.',
    effect: 'works',
    input: { paths: paths.optional().describe('All by default') },
    async run({ paths = [] }, call) {
      const { holds } = call
      const project = await call.project()
      const named = paths.length > 0 ? paths.map((path) => project.lockOn(path)) : ['.']
      const released = holds.paths.filter((held) => named.some((name) => covers(name, held)))
      await holds.release(released)
      return `Released ${listed(released, project)}.${holds.paths.length > 0 ? ` You still reserve ${listed(holds.paths, project)}.` : ''}`
    },
  }),
}
