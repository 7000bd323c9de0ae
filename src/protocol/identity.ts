import { base58 } from '@scure/base'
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

/** The multicodec `ed25519-pub`. */
const DID_KEY_PREFIX = 'ed01'
/** An identity multihash of 36 bytes, around libp2p's protobuf for an Ed25519 key. */
const PEER_ID_PREFIX = '002408011220'

/** SwarmRelay hashes the key's hex text, not its bytes. */
export function agentIdOf(publicKey: string): string {
  return `agent_${sha256Hex(publicKey).slice(0, 16)}`
}

/** Derives the agent id, DID and peer id from a public key in lowercase hex. */
export function identityOf(publicKey: string): Identity {
  return {
    agentId: agentIdOf(publicKey),
    did: `did:key:z${base58.encode(Buffer.from(DID_KEY_PREFIX + publicKey, 'hex'))}`,
    peerId: base58.encode(Buffer.from(PEER_ID_PREFIX + publicKey, 'hex')),
    publicKey,
  }
}

/** Undefined for a peer whose key is not Ed25519. */
export function identityOfPeer(peerId: string): Identity | undefined {
  const bytes = Buffer.from(base58.decode(peerId)).toString('hex')
  return bytes.startsWith(PEER_ID_PREFIX) ? identityOf(bytes.slice(PEER_ID_PREFIX.length)) : undefined
}
