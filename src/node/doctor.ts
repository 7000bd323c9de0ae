import type { Channels } from '../core/channels/channels.js'
import { adviceOnCopy } from '../core/home/origin.js'
import { TWIN_WARNING } from '../core/home/twin.js'
import type { Network, NetworkReport } from '../core/network.js'
import type { Finding, Peer } from '../core/reports.js'
import { CIRCUIT, isLocalOnly } from '../mesh/addresses.js'
import { LIMITS } from '../protocol/limits.js'
import type { Node } from './node.js'
import type { Platform } from './platform.js'
import type { Status } from './reports.js'

const START_IT = 'Start that node, or take its present address from "rookery status" there.'

/** What to do about each way in which a dial fails. */
const REMEDIES: [cause: RegExp, remedy: string][] = [
  [/nothing is listening/, START_IT],
  [/swarm key/, 'Start both with the same --swarm-key FILE. "rookery status" shows which key a node holds.'],
  [/no slot|could not reach it/, 'It is away, or has lost its link to the relay.'],
  [/not a relay/, 'Start that one with --relay.'],
  [/certificate/, "Check the proxy's certificate. NODE_EXTRA_CA_CERTS names a private authority."],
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

const finding =
  (level: Finding['level']) =>
  (check: Finding['check'], message: string): Finding => ({ check, level, message })
const [ok, warning, problem] = [finding('ok'), finding('warning'), finding('problem')]

/** Looks for the usual reasons why a node hears nothing, or is not heard. */
export async function diagnose(node: Node, platform: Platform): Promise<Finding[]> {
  const { network, store, channels } = node.core
  // First, since a feature may learn something from its peers that the status then shows.
  const ofFeatures = await Promise.all(
    node.askFeatures((feature, service) => feature.diagnose?.(service, node.core) ?? []),
  )
  const status = node.status()
  const isOnWeb = Boolean(status.inboxUrl || status.bridges)
  const shortage = store.quota.shortage()
  return [
    ...(shortage ? [problem('store', shortage.message)] : []),
    ...(await platform.diagnose()),
    ...checkSwarm(status, network.inspect(), isOnWeb),
    checkReach(status),
    ...checkRelays(status, network.inspect()),
    ...checkPeers(status, network, isOnWeb),
    ...checkChannels(status),
    ...checkRefusals(status),
    ...channels.syncFailures.map(checkSync),
    ...checkOrigin(status),
    ...ofFeatures.flat(),
  ]
}

function checkSwarm({ swarm }: Status, { turnedAway }: NetworkReport, isOnWeb: boolean): Finding[] {
  const findings: Finding[] = []
  if (swarm) findings.push(ok('swarm', `Only holders of the swarm key ${swarm} can connect.`))
  if (swarm && isOnWeb)
    findings.push(warning('swarm', 'The swarm key does not close --http, bridges or mail over the web.'))
  if (turnedAway > 0) {
    const held = swarm ? 'another swarm key, or none' : 'a swarm key, which this one lacks'
    findings.push(
      warning('swarm', `Nodes with ${held}, have dialled it. Connections refused: ${turnedAway}.`),
    )
  }
  return findings
}

function checkReach({ localOnly, addresses: [address] }: Status): Finding {
  if (!address) {
    const message =
      'It opens no port and holds no slot at a relay, so no node can dial it. Name a relay with --peer.'
    return warning('listen', message)
  }
  const message = localOnly
    ? 'Reachable only from this machine. Start it with --lan or --listen to let others dial it.'
    : `${address.includes(CIRCUIT) ? 'Reachable through a relay, at' : 'Listening on'} ${address}.`
  return ok('listen', message)
}

function checkRelays({ relay, localOnly }: Status, { refusingRelays }: NetworkReport): Finding[] {
  if (!relay) {
    return refusingRelays.map((peerId) =>
      warning('relay', `The relay ${peerId} gave no slot, and may be full. It will be asked again.`),
    )
  }
  if (localOnly)
    return [warning('relay', 'No other machine can dial this relay. Start it with --listen or --announce.')]
  const { relaySlots, relayCircuits } = LIMITS
  const isFull = relay.slots >= relaySlots || relay.circuits >= relayCircuits
  const load = `${relay.slots} of ${relaySlots} slots and ${relay.circuits} of ${relayCircuits} circuits are in use.`
  return [isFull ? warning('relay', `${load} Run a second relay.`) : ok('relay', load)]
}

function checkPeers({ peers: connected, localOnly }: Status, network: Network, isOnWeb: boolean): Finding[] {
  const peers = network.book.list()
  const alone = (message: string): Finding[] => [problem('peers', message)]
  if (peers.length === 0 && network.inspect().isOnLan) {
    return alone(
      'No node has answered on the local network. The others need --lan too, and many networks and containers drop mDNS. Then name one with "rookery connect MULTIADDR".',
    )
  }
  if (peers.length === 0 && isOnWeb)
    return [warning('peers', 'No mesh peer is known. Only the web links this node to others.')]
  if (peers.length === 0) {
    const reach = localOnly ? ' Nor can another machine dial it.' : ''
    return alone(
      `No peer is known: a node dials nobody unasked, and nobody has dialled this one.${reach} Run "rookery connect MULTIADDR", or start it with --peer or --lan.`,
    )
  }
  const relayed = peers.filter((peer) => peer.relayed).length
  const summary: Finding = {
    check: 'peers',
    level: connected > 0 ? 'ok' : 'problem',
    message: `${connected} of ${peers.length} known peers are connected${relayed > 0 ? `, ${relayed} through a relay` : ''}.`,
  }
  const absences = peers
    .filter((peer) => !peer.connected && (peer.lastError || connected === 0))
    .map((peer): Finding => warning('peers', explainAbsence(peer, network)))
  return [summary, ...new Map(absences.map((finding) => [finding.message, finding])).values()]
}

function explainAbsence({ peerId, addresses, lastError }: Peer, network: Network): string {
  const address = addresses[0]?.replace(/\/p2p\/[^/]+/g, '')
  if (peerId && network.isCutOff(peerId))
    return `${address} is across a partition. Run "rookery devnet heal".`
  if (!lastError) return `${address} has hung up, or has yet to answer. It is being dialled.`
  const remedy = REMEDIES.find(([cause]) => cause.test(lastError))?.[1] ?? ''
  const isHere = remedy === START_IT && isLocalOnly(addresses)
  const aside = isHere ? ' This address means this machine: a node on another needs --lan or --listen.' : ''
  return `Cannot reach ${address}: ${lastError}. ${remedy}${aside}`.trim()
}

function checkChannels({ channels, bridges = [] }: Status): Finding[] {
  if (channels.length === 0) {
    return [warning('channels', 'No channel is joined. Run "rookery join general".')]
  }
  const bridged = bridges.flatMap((bridge) => bridge.channels.map(({ name }) => name))
  return channels
    .filter(({ name, peers }) => peers > 0 || !bridged.includes(name))
    .map(({ name, peers }) =>
      peers > 0
        ? ok('channels', `#${name}: ${peers} connected.`)
        : warning('channels', `#${name}: no other member is connected. Posts wait here until one is.`),
    )
}

function checkRefusals({ refused }: Status): Finding[] {
  return Object.entries(refused).map(([reason, count]) =>
    warning('envelopes', `${count} from peers refused as ${reason}.`),
  )
}

function checkSync({ channel, peer, cause, isLocal }: Channels['syncFailures'][number]): Finding {
  const message = `#${channel}: the last sync with ${peer} failed, and will be tried again: ${cause}`
  return { check: 'sync', level: isLocal ? 'problem' : 'warning', message }
}

function checkOrigin({ home, twin, copied }: Status): Finding[] {
  const findings: Finding[] = []
  if (twin) findings.push(problem('twin', TWIN_WARNING))
  if (copied) findings.push(warning('home', adviceOnCopy(home)))
  return findings
}
