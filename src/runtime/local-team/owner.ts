// Starts the node of a local team's owner, and founds the team on it if that has not been done.
import type { Link } from '../../control/link.js'
import { OWNER } from '../../core/home/paths.js'
import type { StartOptions } from '../../node/options.js'
import { RookeryError } from '../../protocol/errors.js'
import { NodeConnection } from '../node-connection.js'
import { claim } from './names.js'
import type { LocalTeam } from './team.js'

export const MAIN_CHANNEL = 'general'
/** How long another client may take to start the owner's node. */
const OWNER_START_MS = 40_000

export function connectionToOwner(
  team: LocalTeam,
  options: StartOptions,
  { staysRunning }: { staysRunning: boolean },
): NodeConnection {
  return new NodeConnection(
    team.ownerHome,
    { ...options, join: undefined, startsClosed: true },
    { staysRunning },
  )
}

/** One client at a time does this, so that several which start at once make one team. */
export async function startOwner(
  localTeam: LocalTeam,
  connection: NodeConnection,
): Promise<{ owner: Link; hasFounded: boolean }> {
  const { name } = localTeam
  const turn = await claim(localTeam, OWNER, OWNER_START_MS)
  if (!turn) throw new RookeryError('busy', `Another client is still starting the team ${name}.`)
  try {
    const owner = await connection.link()
    const { team, exclusion, channels } = await owner.call('status', {})
    if (exclusion) throw new RookeryError('not_member', exclusion)
    if (!team) await owner.call('team.create', { name, as: OWNER, yes: true })
    await owner.call('team.followChannels', {})
    if (channels.length === 0) await owner.call('channels.join', { channel: MAIN_CHANNEL })
    return { owner, hasFounded: !team }
  } finally {
    await turn.release()
  }
}

/**
 * Founds the team on a node that then stops, so that the caller can run the owner's node in its own way.
 * Resolves to false if another process was first.
 * @throws {RookeryError} `already_in_team` if the default home is in a team of this name.
 */
export async function foundTeam(team: LocalTeam, options: StartOptions): Promise<boolean> {
  await team.refuseNamesake()
  await team.makeFolder()
  const connection = connectionToOwner(team, options, { staysRunning: false })
  return (await startOwner(team, connection).finally(() => connection.close())).hasFounded
}
