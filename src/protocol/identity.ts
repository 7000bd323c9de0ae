import { base58 } from '@scure/base'
import { RookeryError } from './errors.js'
import { sha256Hex } from './hash.js'

/** The names of one Ed25519 key. */
export interface Identity {
  /** SwarmRelay's name: `agent_` and 16 hex digits. It has only 64 bits; pin `publicKey` instead. */
  agentId: string
  did: string
  /** libp2p's name. */
  peerId: string
  /** 64 lowercase hex digits. */
  publicKey: string
}

const HEX_KEY = /^[0-9a-f]{64}$/i
/** The multicodec `ed25519-pub`. */
const DID_KEY_PREFIX = 'ed01'
/** An identity multihash of 36 bytes, around libp2p's protobuf for an Ed25519 key. */
const PEER_ID_PREFIX = '002408011220'

/** SwarmRelay hashes the key's hex text, not its bytes. */
export function agentIdOf(publicKey: string): string {
  return `agent_${sha256Hex(publicKey).slice(0, 16)}`
}

/**
 * Derives the agent id, DID and peer id from a public key.
 * @throws {RookeryError} `invalid_key` unless that is 64 hex digits.
 */
export function identityOf(hex: string): Identity {
  if (!HEX_KEY.test(hex)) throw new RookeryError('invalid_key', 'A public key is 64 hex digits.')
  const publicKey = hex.toLowerCase()
  return {
    agentId: agentIdOf(publicKey),
    did: `did:key:z${base58.encode(Buffer.from(DID_KEY_PREFIX + publicKey, 'hex'))}`,
    peerId: base58.encode(Buffer.from(PEER_ID_PREFIX + publicKey, 'hex')),
    publicKey,
  }
}

/** The identity that a DID, a peer id or a public key in hex spells out, if it is an Ed25519 key's. */
export function identityIn(name: string): Identity | undefined {
  if (HEX_KEY.test(name)) return identityOf(name)
  const [, scheme, digits] = /^(did:key:z)?([1-9A-HJ-NP-Za-km-z]{47,52})$/.exec(name) ?? []
  if (digits === undefined) return undefined
  const bytes = Buffer.from(base58.decode(digits)).toString('hex')
  const publicKey = bytes.slice(-64)
  return bytes === (scheme ? DID_KEY_PREFIX : PEER_ID_PREFIX) + publicKey ? identityOf(publicKey) : undefined
}
