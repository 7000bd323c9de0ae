// How a node is reached: the mesh that its settings ask for.
import { isLocalOnly, obstacleTo, portOf, widened } from '../mesh/addresses.js'
import { Mesh, type MeshOptions } from '../mesh/mesh.js'
import type { Store } from '../store/store.js'
import type { Config } from './home/config.js'
import type { Status } from './reports.js'

type Parts = Pick<MeshOptions, 'key' | 'publicMesh' | 'shelf' | 'warn'> & { home: string; store: Store }

/** It does not listen yet. */
export async function meshFor(config: Config, { store, ...parts }: Parts): Promise<Mesh> {
  const listen = await listenAddresses(config, store.records<number | undefined>('facts').get('port'))
  return Mesh.create({ ...parts, listen, lan: config.lan, peers: store.records('peers') })
}

export async function rememberPort(config: Config, mesh: Mesh, store: Store): Promise<void> {
  if (config.listen.length === 0) await store.records('facts').put('port', mesh.addresses.map(portOf)[0])
}

export function reachOf({ addresses, peerCount }: Mesh): Pick<Status, 'addresses' | 'localOnly' | 'peers'> {
  return { addresses, localOnly: isLocalOnly(addresses), peers: peerCount }
}

/** With no setting, the last port is kept if it is free, so that peers find the node after a restart. */
async function listenAddresses({ listen, lan }: Config, lastPort = 0): Promise<string[]> {
  if (listen.length > 0) return lan ? listen.map(widened) : listen
  const host = lan ? '/ip4/0.0.0.0' : '/ip4/127.0.0.1'
  const last = `${host}/tcp/${lastPort}`
  return [(await obstacleTo(last)) ? `${host}/tcp/0` : last]
}
