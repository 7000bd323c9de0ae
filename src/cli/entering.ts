// Runs `team create` or `team join`, on a node that is started for it if none runs. A failure leaves the home as it was.

import { connectTo, tryConnect } from '../control/client.js'
import type { Link } from '../control/link.js'
import { refuseIfOutsideSwarm } from '../control/swarm-check.js'
import { commandOn } from '../core/home/suggestion.js'
import { HomeUndo } from '../node/home/undo.js'
import type { InputOf, ResultOf } from '../node/operations.js'
import type { StartOptions } from '../node/options.js'
import { codeOf, type ErrorCode, messageOf, RookeryError } from '../protocol/errors.js'
import { explain } from '../protocol/schema.js'
import { channelName } from '../protocol/swarmrelay/names.js'
import { FINAL_REFUSALS, parseTicket } from '../protocol/team/ticket.js'
import { NodeProcess } from '../runtime/spawn.js'
import type { Shell } from './shell.js'

type Way = 'team.create' | 'team.join'

/** After any other failure the team may have admitted this key, which is then needed to try again. */
const CERTAIN_FAILURES: ErrorCode[] = [...FINAL_REFUSALS, 'needs_consent', 'wrong_swarm_key']

export async function enterTeam<Name extends Way>(
  shell: Shell,
  way: Name,
  input: InputOf<Name>,
  options: StartOptions,
): Promise<{ report: ResultOf<Name>; hasStarted: boolean }> {
  await checkBeforeStarting(way, input, options)
  const running = await tryConnect(shell.home)
  if (!running) return { report: await onNewNode(shell.home, way, input, options), hasStarted: true }
  try {
    return { report: await onRunningNode(shell, running, way, input, options), hasStarted: false }
  } finally {
    await running.close()
  }
}

async function checkBeforeStarting(way: Way, input: InputOf<Way>, options: StartOptions): Promise<void> {
  if (options.public)
    throw new RookeryError('invalid_input', 'A node in a team cannot join the public mesh. Drop --public.')
  if ('ticket' in input) parseTicket(input.ticket)
  options.join?.forEach(channelName)
  const { teamOperations } = await import('../features/team/operations.js')
  const { error } = teamOperations[way].input.safeParse(input)
  if (error) throw new RookeryError('invalid_input', explain(error))
}

async function onRunningNode<Name extends Way>(
  { home, output }: Shell,
  link: Link,
  way: Name,
  input: InputOf<Name>,
  options: StartOptions,
): Promise<ResultOf<Name>> {
  const { join, peers = [], swarmKey, onWarning, mail, ...settings } = options
  if (swarmKey) await refuseIfOutsideSwarm(link, swarmKey)
  // One of them may be the relay through which the team is reached.
  for (const address of peers)
    await link.call('peers.connect', { address }).catch((error) => output.warn(messageOf(error)))
  const report = await link.call(way, input)
  await joinChannels(link, join)
  if (Object.values({ ...settings, ...mail }).some((value) => value !== undefined))
    output.warn(
      `The node was running already, so it has kept its settings. To change them, run ${commandOn(home, 'down')}, and then ${commandOn(home, 'up --detach')} with those flags.`,
    )
  return report
}

async function onNewNode<Name extends Way>(
  home: string,
  way: Name,
  input: InputOf<Name>,
  { join, ...options }: StartOptions,
): Promise<ResultOf<Name>> {
  const undo = await HomeUndo.before(home)
  // A new home has nothing to show a team, and the peers that it meets in its first second are no loss.
  const yes = input.yes || (undo.isNewHome && !options.http)
  const child = new NodeProcess(home)
  let link: Link | undefined
  try {
    // Otherwise --lan or --listen would show the home's channels to strangers until it is in the team.
    await child.start(home, { ...options, startsClosed: !undo.isNewHome })
    link = await connectTo(home)
    const report = await link.call(way, { ...input, yes })
    await joinChannels(link, join)
    await child.detach()
    return report
  } catch (error) {
    await child.end('SIGTERM')
    const code = codeOf(error)
    const mayBeAdmitted = way === 'team.join' && link && !CERTAIN_FAILURES.some((each) => each === code)
    // With `already_running`, the home is that of another command, which came first.
    if (code !== 'already_running') await undo.run({ keepsKey: Boolean(mayBeAdmitted) })
    throw error
  } finally {
    await link?.close()
  }
}

/** Only once the home is in the team, or the channels would be open to strangers meanwhile. */
async function joinChannels(link: Link, channels: string[] = []): Promise<void> {
  for (const channel of channels) await link.call('channels.join', { channel })
}
