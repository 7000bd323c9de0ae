// How a node is reached: the mesh that its settings ask for.
import { CIRCUIT, isLocalOnly, obstacleTo, portOf, widened } from '../mesh/addresses.js'
import { Mesh, type MeshOptions } from '../mesh/mesh.js'
import { RookeryError } from '../protocol/errors.js'
import type { Store } from '../store/store.js'
import type { Config } from './home/config.js'
import { fingerprintOf, readSwarmKey } from './home/swarm-key.js'
import type { Status } from './reports.js'

type Parts = Pick<MeshOptions, 'key' | 'publicMesh' | 'shelf' | 'warn'> & { home: string; store: Store }

/** It does not listen yet. */
export async function meshFor(config: Config, { store, ...parts }: Parts): Promise<Mesh> {
  const { lan, relay, announce } = config
  if (config.swarmKey && parts.publicMesh.isJoined) {
    throw new RookeryError(
      'invalid_input',
      `A node cannot be in the public mesh and in a closed swarm (${config.swarmKey}). Drop --public, or use another --home. --no-swarm-key would make this home's channels public.`,
    )
  }
  const swarmKey = config.swarmKey ? await readSwarmKey(config.swarmKey) : undefined
  const listen = await listenAddresses(config, store.records<number | undefined>('facts').get('port'))
  if (listen.length === 0 && (relay || lan || announce.length > 0)) {
    throw new RookeryError(
      'invalid_input',
      `--relay, --lan and --announce need a port, and ${CIRCUIT} opens none. Give another --listen.`,
    )
  }
  return Mesh.create({ ...parts, listen, announce, lan, relay, swarmKey, peers: store.records('peers') })
}

export async function rememberPort(config: Config, mesh: Mesh, store: Store): Promise<void> {
  if (config.listen.length === 0) await store.records('facts').put('port', mesh.boundAddresses.map(portOf)[0])
}

export function reachOf(mesh: Mesh): Pick<Status, 'addresses' | 'localOnly' | 'peers' | 'swarm' | 'relay'> {
  const { addresses, peerCount, swarmKey, relayLoad } = mesh
  return {
    addresses,
    localOnly: isLocalOnly(addresses),
    peers: peerCount,
    ...(swarmKey && { swarm: fingerprintOf(swarmKey) }),
    ...(relayLoad && { relay: relayLoad }),
  }
}

/** With no setting, the last port is kept if it is free, so that peers find the node after a restart. */
async function listenAddresses({ listen, lan }: Config, lastPort = 0): Promise<string[]> {
  const sockets = listen.filter((address) => address !== CIRCUIT)
  if (listen.length > 0) return lan ? sockets.map(widened) : sockets
  const host = lan ? '/ip4/0.0.0.0' : '/ip4/127.0.0.1'
  const last = `${host}/tcp/${lastPort}`
  return [(await obstacleTo(last)) ? `${host}/tcp/0` : last]
}
