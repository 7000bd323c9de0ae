import { tryConnect } from '../control/client.js'
import type { Link } from '../control/link.js'
import { NodeLink } from '../control/node-link.js'
import { ControlServer } from '../control/server.js'
import { commandOn } from '../core/home/suggestion.js'
import type { LaunchOptions } from '../node/options.js'
import { systemPlatform } from '../node/platform.js'
import { asRookeryError, codeOf, messageOf, RookeryError } from '../protocol/errors.js'
import { HttpServers } from './http-servers.js'

/** Runs a node in this process, with its control socket and whatever it is asked to serve over HTTP. */
export async function runNode(home: string, options: LaunchOptions): Promise<Link> {
  const socket = new ControlServer((...request) => link.perform(...request))
  const link: NodeLink = new NodeLink((own) => new HttpServers(own, home), socket)
  let unreachable: unknown
  try {
    // If the socket cannot be used, the store's lock decides whether this node may replace it.
    const running = await tryConnect(home).catch((error) => {
      if (codeOf(error) === 'unreachable') unreachable = error
    })
    if (running) await refuseSecondNode(home, running)
    await link.start(systemPlatform(home), options)
    return link
  } catch (error) {
    if (unreachable && codeOf(error) === 'already_running')
      throw new RookeryError('already_running', messageOf(unreachable))
    throw asRookeryError(error)
  }
}

async function refuseSecondNode(home: string, link: Link): Promise<never> {
  const { pid, agentId } = await link.call('status', {}).finally(() => link.close())
  throw new RookeryError(
    'already_running',
    `A node is already running in ${home}: ${agentId}, pid ${pid}. Stop it with ${commandOn(home, 'down')}, or choose another home.`,
  )
}
