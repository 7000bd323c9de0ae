import type { Command } from 'commander'
import type { Peer } from '../../index.js'
import { names } from '../names.js'
import type { Shell } from '../shell.js'
import { styled, type Text, table } from '../terminal.js'

export function addPeerCommands(program: Command, shell: Shell): void {
  program
    .command('peers')
    .description('list the peers that are connected or remembered')
    .action(() => shell.list('peers.list', {}, peersView))
    .command('forget <peer>')
    .description('hang up on a peer, and stop redialling it')
    .action((name: string) =>
      shell.show('peers.forget', { peer: name }, (peer) => [
        `Forgot ${peer.peerId ? names.showWithId(peer.peerId) : peer.addresses[0]}.`,
      ]),
    )

  program
    .command('connect <multiaddr>')
    .description('dial a node, and remember it')
    .action((address: string) =>
      shell.show('peers.connect', { address }, (peer) => [
        `Connected to ${peer.peerId && names.showWithId(peer.peerId)}${peer.relayed ? ', through a relay' : ''}.`,
      ]),
    )
}

function peersView(peers: Peer[]): Text[] {
  if (peers.length === 0) return ['No peer is known. Try "rookery connect MULTIADDR".']
  const rows = peers.map(({ peerId, addresses, connected, relayed, lastError }) => [
    names.showWithId(peerId ?? '?'),
    addresses[0]?.replace(/\/p2p\/[^/]+/g, '') ?? '',
    connected ? styled('green', relayed ? 'relayed' : 'connected') : styled('yellow', lastError ?? 'away'),
  ])
  return table(rows, ['peer', 'address', 'state'])
}
