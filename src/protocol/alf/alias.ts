// A relay's names for its clients. Anyone who has the salt on its card can check one against a key.
import { createHash } from 'node:crypto'
import { base32nopad } from '@scure/base'
import type { Policy } from './types.js'

export function aliasOf(publicKey: string, salt: string): string {
  const digest = createHash('sha256').update(publicKey, 'hex').update(salt).digest()
  return base32nopad.encode(digest).toLowerCase().slice(0, 20)
}

export function aliasPolicy(salt: string): Policy {
  return { type: 'alias', standard: 'sha256-base32-20', salt }
}

/** The content of a request for an alias. */
export function registrationOf(publicKey: string): { public_key: string } {
  return { public_key: `ed25519:${Buffer.from(publicKey, 'hex').toString('base64')}` }
}
