import { stat } from 'node:fs/promises'
import type { Channels } from '../core/channels/channels.js'
import { adviceOnCopy } from '../core/home/origin.js'
import { pathIn } from '../core/home/paths.js'
import { TWIN_WARNING } from '../core/home/twin.js'
import type { Bridge } from '../features/bridges/reports.js'
import { adviceOnDisabled } from '../features/hooks/hooks.js'
import type { Hook } from '../features/hooks/reports.js'
import type { ChannelSubject } from '../features/ledger/assignments.js'
import { adviceOnHeld } from '../features/ledger/sequencer.js'
import { checkClock } from '../features/mail/clock.js'
import { CIRCUIT, isLocalOnly } from '../mesh/addresses.js'
import type { Mesh } from '../mesh/mesh.js'
import type { Peer } from '../mesh/peer.js'
import { LIMITS } from '../protocol/limits.js'
import { readConfig } from './home/config.js'
import type { Node } from './node.js'
import type { Finding, Status } from './reports.js'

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

/** Looks for the usual reasons why a node hears nothing, or is not heard. */
export async function diagnose(node: Node): Promise<Finding[]> {
  const [clock] = await Promise.all([checkClock(node.mail), node.mail.presence.checkRecord()])
  const status = node.status()
  const bridges = node.bridges.list()
  const isOnWeb = Boolean(status.inboxUrl) || bridges.length > 0
  const { shortage } = node
  return [
    ...(shortage ? [{ check: 'store', level: 'problem' as const, message: shortage }] : []),
    await checkKey(status.home),
    ...(await checkSwarm(status, node.mesh, isOnWeb)),
    checkReach(status),
    ...checkRelays(status, node.mesh),
    ...checkPeers(status, node.mesh, isOnWeb),
    ...checkChannels(status, bridges),
    ...checkRefusals(status),
    ...clock,
    ...node.channels.syncFailures.map(checkSync),
    ...checkOrigin(status, node.sequencer.assignments.held()),
    ...node.hooks.list().flatMap(checkHook),
    ...bridges.flatMap(checkBridge),
    ...checkWeb(status, node.mail.tenancy.trouble),
  ]
}

async function isShared(path: string): Promise<boolean> {
  return process.platform !== 'win32' && ((await stat(path)).mode & 0o077) !== 0
}

async function checkKey(home: string): Promise<Finding> {
  const path = pathIn(home, 'key')
  return (await isShared(path))
    ? { check: 'key', level: 'problem', message: `Other users can read ${path}. Set its mode to 600.` }
    : { check: 'key', level: 'ok', message: 'Only its owner can read the key.' }
}

async function checkSwarm(
  { home, swarm }: Status,
  { turnedAway }: Mesh,
  isOnWeb: boolean,
): Promise<Finding[]> {
  const findings: Finding[] = []
  const add = (level: Finding['level'], message: string): number =>
    findings.push({ check: 'swarm', level, message })
  if (swarm) add('ok', `Only holders of the swarm key ${swarm} can connect.`)
  if (swarm && isOnWeb) add('warning', 'The swarm key does not close --http, bridges or mail over the web.')
  // Settings or a key that cannot be read are reported from outside, where no node need run.
  const path = (await readConfig(home).catch(() => undefined))?.swarmKey
  if (path && (await isShared(path).catch(() => false)))
    add('warning', `Other users can read ${path}. Set its mode to 600.`)
  if (turnedAway > 0) {
    const held = swarm ? 'another swarm key, or none' : 'a swarm key, which this one lacks'
    add('warning', `Nodes with ${held}, have dialled it. Connections refused: ${turnedAway}.`)
  }
  return findings
}

function checkReach({ localOnly, addresses: [address] }: Status): Finding {
  if (!address) {
    const message =
      'It opens no port and holds no slot at a relay, so no node can dial it. Name a relay with --peer.'
    return { check: 'listen', level: 'warning', message }
  }
  const message = localOnly
    ? 'Reachable only from this machine. Start it with --lan or --listen to let others dial it.'
    : `${address.includes(CIRCUIT) ? 'Reachable through a relay, at' : 'Listening on'} ${address}.`
  return { check: 'listen', level: 'ok', message }
}

function checkRelays({ relay, localOnly }: Status, mesh: Mesh): Finding[] {
  const finding = (level: Finding['level'], message: string): Finding => ({ check: 'relay', level, message })
  if (!relay) {
    return mesh.refusingRelays.map((peerId) =>
      finding('warning', `The relay ${peerId} gave no slot, and may be full. It will be asked again.`),
    )
  }
  if (localOnly)
    return [finding('warning', 'No other machine can dial this relay. Start it with --listen or --announce.')]
  const { relaySlots, relayCircuits } = LIMITS
  const isFull = relay.slots >= relaySlots || relay.circuits >= relayCircuits
  const load = `${relay.slots} of ${relaySlots} slots and ${relay.circuits} of ${relayCircuits} circuits are in use.`
  return [isFull ? finding('warning', `${load} Run a second relay.`) : finding('ok', load)]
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
  const relayed = peers.filter((peer) => peer.relayed).length
  const summary: Finding = {
    check: 'peers',
    level: connected > 0 ? 'ok' : 'problem',
    message: `${connected} of ${peers.length} known peers are connected${relayed > 0 ? `, ${relayed} through a relay` : ''}.`,
  }
  const absences = peers
    .filter((peer) => !peer.connected && (peer.lastError || connected === 0))
    .map((peer): Finding => ({ check: 'peers', level: 'warning', message: explainAbsence(peer, mesh) }))
  return [summary, ...new Map(absences.map((finding) => [finding.message, finding])).values()]
}

function explainAbsence({ peerId, addresses, lastError }: Peer, mesh: Mesh): string {
  const address = addresses[0]?.replace(/\/p2p\/[^/]+/g, '')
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

function checkSync({ channel, peer, cause, isLocal }: Channels['syncFailures'][number]): Finding {
  const message = `#${channel}: the last sync with ${peer} failed, and will be tried again: ${cause}`
  return { check: 'sync', level: isLocal ? 'problem' : 'warning', message }
}

function checkOrigin({ home, twin, copied }: Status, held: ChannelSubject[]): Finding[] {
  const findings: Finding[] = []
  if (twin) findings.push({ check: 'twin', level: 'problem', message: TWIN_WARNING })
  if (copied) findings.push({ check: 'home', level: 'warning', message: adviceOnCopy(home) })
  if (held.length > 0) findings.push({ check: 'ledger', level: 'problem', message: adviceOnHeld(home, held) })
  return findings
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
