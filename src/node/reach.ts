// How a node is reached: the mesh that its settings ask for.

import type { NodeParts } from '../core/parts.js'
import { CIRCUIT, obstacleTo, portOf, widened } from '../mesh/addresses.js'
import type { PeerRecord } from '../mesh/discovery/peer-book.js'
import { Mesh } from '../mesh/mesh.js'
import { RookeryError } from '../protocol/errors.js'
import { readBootstrapList } from './home/bootstrap.js'
import type { Config } from './home/config.js'
import { readSwarmKey } from './home/swarm-key.js'

/** It does not listen yet. */
export async function meshFor(
  config: Config,
  { key, store, directory, warn }: Pick<NodeParts, 'key' | 'store' | 'directory' | 'warn'>,
  isPublic: boolean,
): Promise<Mesh> {
  const { lan, relay, announce } = config
  if (config.swarmKey && isPublic) {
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
  const publicMesh = { addresses: await readBootstrapList(), isJoined: isPublic }
  const onBound = async (addresses: string[]): Promise<void> => {
    if (config.listen.length === 0) await store.records('facts').put('port', addresses.map(portOf)[0])
  }
  const peers = store.records<PeerRecord>('peers')
  return Mesh.create({
    key,
    recordStore: directory,
    warn,
    publicMesh,
    listen,
    announce,
    lan,
    relay,
    swarmKey,
    peers,
    onBound,
  })
}

/** With no setting, the last port is kept if it is free, so that peers find the node after a restart. */
async function listenAddresses({ listen, lan }: Config, lastPort = 0): Promise<string[]> {
  const sockets = listen.filter((address) => address !== CIRCUIT)
  if (listen.length > 0) return lan ? sockets.map(widened) : sockets
  const host = lan ? '/ip4/0.0.0.0' : '/ip4/127.0.0.1'
  const last = `${host}/tcp/${lastPort}`
  return [(await obstacleTo(last)) ? `${host}/tcp/0` : last]
}
