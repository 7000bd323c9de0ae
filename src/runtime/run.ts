import { hostNode } from '../control/host.js'
import type { Link } from '../control/link.js'
import type { StartOptions } from '../node/options.js'
import { HttpServers } from './http-servers.js'

/** Runs a node in this process, with its control socket and whatever it is asked to serve over HTTP. */
export function runNode(home: string, options: StartOptions): Promise<Link> {
  return hostNode(home, options, (link) => new HttpServers(link))
}
