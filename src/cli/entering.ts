// Founds or joins a team, on a node that is started for it if none runs. A failure leaves the home as it was.

import { connectTo, tryConnect } from '../control/client.js'
import type { Link } from '../control/link.js'
import { refuseIfOutsideSwarm } from '../control/swarm-check.js'
import { unlessAborted } from '../core/async/deadline.js'
import { Backoff, retry } from '../core/async/retry.js'
import { commandOn } from '../core/home/suggestion.js'
import { HomeUndo } from '../node/home/undo.js'
import type { InputOf, ResultOf } from '../node/operations.js'
import type { LaunchOptions, StartOptions } from '../node/options.js'
import { codeOf, type ErrorCode, messageOf, RookeryError, stopped } from '../protocol/errors.js'
import { explain } from '../protocol/schema.js'
import { channelName } from '../protocol/swarmrelay/names.js'
import { FINAL_REFUSALS, parseTicket } from '../protocol/team/ticket.js'
import { NodeProcess } from '../runtime/spawn.js'
import type { Shell } from './shell.js'

type Way = 'team.create' | 'team.join'

/** After any other failure the team may have admitted this key, which is then needed to try again. */
const CERTAIN_FAILURES: ErrorCode[] = [...FINAL_REFUSALS, 'needs_consent', 'wrong_swarm_key']
/** These pass once the team's members are up. */
const PASSING_FAILURES: ErrorCode[] = ['unreachable', 'no_quorum', 'outcome_unknown', 'timeout', 'busy']
const RETRY_MS = { first: 500, longest: 10_000 }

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
    await shell.warnIfOlder(running)
    return { report: await onRunningNode(shell, running, way, input, options), hasStarted: false }
  } finally {
    await running.close()
  }
}

/** For `up --detach`, which tries once. */
export async function joinInBackground(
  home: string,
  input: InputOf<'team.join'>,
  options: LaunchOptions,
): Promise<void> {
  await checkBeforeStarting('team.join', input, options)
  await onNewNode(home, 'team.join', input, options)
}

/**
 * Runs a node in this process, and waits for as long as the team is away, since containers start in any order.
 * Resolves to undefined if the node was stopped first, by `signal` or by `down`.
 */
export async function joinInForeground(
  home: string,
  input: InputOf<'team.join'>,
  { join, ...options }: LaunchOptions,
  signal: AbortSignal,
): Promise<Link | undefined> {
  await checkBeforeStarting('team.join', input, { ...options, join })
  const { runNode } = await import('../runtime/run.js')
  const undo = await HomeUndo.before(home)
  const yes = consents(input, undo, options)
  let lastWarning: string | undefined
  const onFailure = (error: unknown): void => {
    if (!PASSING_FAILURES.some((code) => code === codeOf(error))) throw error
    const warning = `The node is waiting to join, and keeps trying. ${messageOf(error)}`
    if (warning !== lastWarning) options.onWarning?.(warning)
    lastWarning = warning
  }
  let link: Link | undefined
  try {
    const started = await runNode(home, { ...options, startsClosed: true })
    link = started
    const closed = new AbortController()
    void started.closed.then(() => closed.abort(stopped()))
    const backoff = new Backoff(RETRY_MS.first, RETRY_MS.longest)
    const attempt = (): Promise<unknown> => started.call('team.join', { ...input, yes })
    await unlessAborted(retry(attempt, { backoff, signal: closed.signal, onFailure }), signal)
    await joinChannels(link, join)
    return link
  } catch (error) {
    await link?.close()
    if (link && (signal.aborted || codeOf(error) === 'not_running')) return undefined
    await undoAfter(error, undo, link !== undefined)
    throw error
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
  { join, ...options }: LaunchOptions,
): Promise<ResultOf<Name>> {
  const undo = await HomeUndo.before(home)
  const yes = consents(input, undo, options)
  const child = new NodeProcess(home, options.logFile)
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
    await undoAfter(error, undo, way === 'team.join' && link !== undefined)
    throw error
  } finally {
    await link?.close()
  }
}

/** A new home has nothing to show a team, and the peers that it meets in its first second are no loss. */
function consents({ yes }: InputOf<Way>, undo: HomeUndo, { http }: StartOptions): boolean {
  return yes || (undo.isNewHome && !http)
}

/** Call it once the node has stopped. */
async function undoAfter(error: unknown, undo: HomeUndo, hasApplied: boolean): Promise<void> {
  const code = codeOf(error)
  // With `already_running`, the home is that of another command, which came first.
  if (code === 'already_running') return
  await undo.run({ keepsKey: hasApplied && !CERTAIN_FAILURES.some((each) => each === code) })
}

/** Only once the home is in the team, or the channels would be open to strangers meanwhile. */
async function joinChannels(link: Link, channels: string[] = []): Promise<void> {
  for (const channel of channels) await link.call('channels.join', { channel })
}
