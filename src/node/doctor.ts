import { stat } from 'node:fs/promises'
import { isLocalOnly } from '../mesh/addresses.js'
import type { Mesh } from '../mesh/mesh.js'
import type { Peer } from '../mesh/peer.js'
import type { Bridge } from './bridges/reports.js'
import { pathIn } from './home/paths.js'
import { adviceOnDisabled } from './hooks/hooks.js'
import type { Hook } from './hooks/reports.js'
import { adviceOnHeld } from './ledger/clerk.js'
import type { Node } from './node.js'
import type { Finding, Status } from './reports.js'

const START_IT = 'Start that node, or take its present address from "rookery status" there.'

/** What to do about each way in which a dial fails. */
const REMEDIES: [cause: RegExp, remedy: string][] = [
  [/nothing is listening/, START_IT],
  [
    /another peer id/,
    'Its key has changed, or another node has its port. Take the address from "rookery status" there.',
  ],
  [
    /that is this node/,
    "Give another node's address. A copied home has the same key, and so is the same node.",
  ],
  [/ENOTFOUND|EAI_AGAIN/, 'Its name does not resolve. Check the spelling.'],
  [/UNREACH/, 'This machine has no route to it.'],
  [
    /time(?:d )?out|aborted/i,
    'A firewall or NAT may be dropping the connection, or what listens there is not a node.',
  ],
  [
    /encrypt|protocol|closed|EOF|ECONNRESET/i,
    'What listens there is not a libp2p node, or it refuses this one.',
  ],
]

/** Looks for the usual reasons why a node hears nothing, or is not heard. */
export async function diagnose(node: Node): Promise<Finding[]> {
  const status = node.status()
  const held = await node.clerk.held()
  const bridges = node.bridges.list()
  const isOnWeb = Boolean(status.inboxUrl) || bridges.length > 0
  return [
    await checkKey(status.home),
    checkReach(status),
    ...checkPeers(status, node.mesh, isOnWeb),
    ...checkChannels(status, bridges),
    ...checkRefusals(status),
    ...held.map((matter): Finding => ({ check: 'ledger', level: 'warning', message: adviceOnHeld(matter) })),
    ...node.hooks.list().flatMap(checkHook),
    ...bridges.flatMap(checkBridge),
    ...checkWeb(status, node.mail.tenancy.trouble),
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

function checkPeers({ peers: connected, localOnly }: Status, mesh: Mesh, isOnWeb: boolean): Finding[] {
  const peers = mesh.book.list()
  const problem = (message: string): Finding[] => [{ check: 'peers', level: 'problem', message }]
  if (peers.length === 0 && mesh.isOnLan) {
    return problem(
      'No node has answered on the local network. The others need --lan too, and many networks and containers drop mDNS. Then name one with "rookery connect MULTIADDR".',
    )
  }
  if (peers.length === 0 && isOnWeb)
    return [
      {
        check: 'peers',
        level: 'warning',
        message: 'No mesh peer is known. Only the web links this node to others.',
      },
    ]
  if (peers.length === 0) {
    const reach = localOnly ? ' Nor can another machine dial it.' : ''
    return problem(
      `No peer is known: a node dials nobody unasked, and nobody has dialled this one.${reach} Run "rookery connect MULTIADDR", or start it with --peer or --lan.`,
    )
  }
  const summary: Finding = {
    check: 'peers',
    level: connected > 0 ? 'ok' : 'problem',
    message: `${connected} of ${peers.length} known peers are connected.`,
  }
  const absences = peers
    .filter((peer) => !peer.connected && (peer.lastError || connected === 0))
    .map((peer): Finding => ({ check: 'peers', level: 'warning', message: explainAbsence(peer, mesh) }))
  return [summary, ...new Map(absences.map((finding) => [finding.message, finding])).values()]
}

function explainAbsence({ peerId, addresses, lastError }: Peer, mesh: Mesh): string {
  const address = addresses[0]?.replace(/\/p2p\/.*/, '')
  if (peerId && mesh.isCutOff(peerId)) return `${address} is across a partition. Run "rookery devnet heal".`
  if (!lastError) return `${address} has hung up, or has yet to answer. It is being dialled.`
  const remedy = REMEDIES.find(([cause]) => cause.test(lastError))?.[1] ?? ''
  const isHere = remedy === START_IT && isLocalOnly(addresses)
  const aside = isHere ? ' This address means this machine: a node on another needs --lan or --listen.' : ''
  return `Cannot reach ${address}: ${lastError}. ${remedy}${aside}`.trim()
}

function checkChannels({ channels }: Status, bridges: Bridge[]): Finding[] {
  if (channels.length === 0) {
    return [
      { check: 'channels', level: 'warning', message: 'No channel is joined. Run "rookery join general".' },
    ]
  }
  const bridged = bridges.flatMap((bridge) => bridge.channels.map(({ name }) => name))
  return channels
    .filter(({ name, peers }) => peers > 0 || !bridged.includes(name))
    .map(({ name, peers }) =>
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

function checkHook(hook: Hook): Finding[] {
  if (hook.status === 'disabled')
    return [{ check: 'hooks', level: 'problem', message: adviceOnDisabled(hook) }]
  const message = `The last hint to ${hook.hookId} failed: ${hook.lastError}.`
  return hook.failures > 0 ? [{ check: 'hooks', level: 'warning', message }] : []
}

function checkBridge({ url, channels }: Bridge): Finding[] {
  return channels.map(({ name, trouble }) =>
    trouble
      ? { check: 'bridges', level: 'warning', message: `#${name} does not cross to ${url}: ${trouble}.` }
      : { check: 'bridges', level: 'ok', message: `#${name} crosses to ${url}.` },
  )
}

function checkWeb({ inboxUrl }: Status, relayTrouble: string | undefined): Finding[] {
  if (relayTrouble) return [{ check: 'web', level: 'warning', message: relayTrouble }]
  return inboxUrl ? [{ check: 'web', level: 'ok', message: `It takes mail at ${inboxUrl}.` }] : []
}
