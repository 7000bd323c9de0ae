import { stat } from 'node:fs/promises'
import type { Peer } from '../mesh/peer.js'
import { pathIn } from './home/paths.js'
import { adviceOnHeld } from './ledger/clerk.js'
import type { Node } from './node.js'
import type { Finding, Status } from './reports.js'

/** Looks for the usual reasons why a node hears nothing, or is not heard. */
export async function diagnose(node: Node): Promise<Finding[]> {
  const status = node.status()
  const held = await node.clerk.held()
  return [
    await checkKey(status.home),
    checkReach(status),
    ...checkPeers(status, node.mesh.book.list()),
    ...checkChannels(status),
    ...checkRefusals(status),
    ...held.map((matter): Finding => ({ check: 'ledger', level: 'warning', message: adviceOnHeld(matter) })),
  ]
}

async function checkKey(home: string): Promise<Finding> {
  const path = pathIn(home, 'key')
  const isShared = process.platform !== 'win32' && ((await stat(path)).mode & 0o077) !== 0
  return isShared
    ? { check: 'key', level: 'problem', message: `Other users can read ${path}. Set its mode to 600.` }
    : { check: 'key', level: 'ok', message: 'Only its owner can read the key.' }
}

function checkReach({ localOnly, addresses }: Status): Finding {
  const message = localOnly
    ? 'Reachable only from this machine. Start it with --lan or --listen to let others dial it.'
    : `Listening on ${addresses[0]}.`
  return { check: 'listen', level: 'ok', message }
}

function checkPeers(status: Status, peers: Peer[]): Finding[] {
  if (peers.length === 0) {
    const message =
      'No peer is known. Run "rookery connect MULTIADDR", or start the node with --peer or --lan.'
    return [{ check: 'peers', level: 'problem', message }]
  }
  const summary: Finding = {
    check: 'peers',
    level: status.peers > 0 ? 'ok' : 'problem',
    message: `${status.peers} of ${peers.length} known peers are connected.`,
  }
  const failures = peers
    .filter((peer) => peer.lastError)
    .map(
      (peer): Finding => ({
        check: 'peers',
        level: 'warning',
        message: `Cannot reach ${peer.addresses[0]}: ${peer.lastError}.`,
      }),
    )
  return [summary, ...failures]
}

function checkChannels({ channels }: Status): Finding[] {
  if (channels.length === 0) {
    return [
      { check: 'channels', level: 'warning', message: 'No channel is joined. Run "rookery join general".' },
    ]
  }
  return channels.map(({ name, peers }) =>
    peers > 0
      ? { check: 'channels', level: 'ok', message: `#${name}: ${peers} connected.` }
      : {
          check: 'channels',
          level: 'warning',
          message: `#${name}: no other member is connected. Posts wait here until one is.`,
        },
  )
}

function checkRefusals({ refused }: Status): Finding[] {
  return Object.entries(refused).map(([reason, count]) => ({
    check: 'envelopes',
    level: 'warning',
    message: `${count} from peers refused as ${reason}.`,
  }))
}
