// SwarmRelay's vaults: channels for whoever has the key. A node does not keep that key.
import type { Channels } from '../../core/channels/channels.js'
import { env } from '../../core/env.js'
import type { Json } from '../../protocol/json.js'
import { conceal, reveal, vaultChannel } from '../../protocol/swarmrelay/secrecy.js'
import { type Opener, type Paging, readSecrets, secretOf } from './reading.js'
import type { Secret } from './reports.js'

export async function createVault(channels: Channels): Promise<{ key: string; channel: string }> {
  const key = env.randomBytes(32).toString('hex')
  return { key, channel: (await channels.join(vaultChannel(key))).name }
}

export function postToVault(channels: Channels, key: string, payload: Json): Promise<Secret> {
  return postSecret(channels, vaultChannel(key), payload, Buffer.from(key, 'hex'))
}

export async function readVault(channels: Channels, key: string, paging: Paging): Promise<Secret[]> {
  const open: Opener = ({ envelope }) => reveal(envelope, Buffer.from(key, 'hex'))
  return readSecrets(await channels.caughtUp(vaultChannel(key)), open, paging)
}

export async function postSecret(
  channels: Channels,
  channel: string,
  plain: Json,
  key: Uint8Array,
  ephemeralPublicKey?: string,
): Promise<Secret> {
  const { payload, nonce } = conceal(plain, key)
  const secrecy = { encrypted: true, nonce, ...(ephemeralPublicKey && { ephemeralPublicKey }) }
  return secretOf(await channels.post({ channel, type: 'e2ee_blob', payload, secrecy }), { payload: plain })
}
