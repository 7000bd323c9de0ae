// Swarm key files, in the format of libp2p's private networks, which IPFS shares.
import { hash } from 'node:crypto'
import { createReadStream } from 'node:fs'
import { buffer } from 'node:stream/consumers'
import { env } from '../../core/env.js'
import { codeOf, messageOf, RookeryError } from '../../protocol/errors.js'
import { decodeText } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { createSecretFile } from './key-file.js'

const HEADER = '/key/swarm/psk/1.0.0/'
const KEY_BYTES = 32
const HEX_FILE = new RegExp(`^${HEADER}\\s+/base16/\\s+([0-9a-f]{64})$`, 'i')
/** In another letter case, this would be another key. */
const BASE64_FILE = new RegExp(`^${HEADER}\\s+/base64/\\s+([\\w+/]{43}=)$`)

/** @throws {RookeryError} `key_exists` or `file_error`. */
export async function createSwarmKey(path: string): Promise<Buffer> {
  const key = env.randomBytes(KEY_BYTES)
  await createSecretFile(path, `${HEADER}\n/base16/\n${key.toString('hex')}\n`).catch((error) => {
    if (error instanceof RookeryError) throw error
    // The system's own message names a temporary file.
    throw new RookeryError(
      'file_error',
      `Cannot write ${path} (${codeOf(error)}). Choose a folder that exists, and is yours.`,
    )
  })
  return key
}

/** @throws {RookeryError} `file_error` or `invalid_key`. Neither quotes the file. */
export async function readSwarmKey(path: string): Promise<Buffer> {
  let text: string
  try {
    text = decodeText(await buffer(createReadStream(path, { end: LIMITS.settingsFileBytes })))
  } catch (error) {
    throw new RookeryError(
      'file_error',
      `Cannot read the swarm key ${path}: ${messageOf(error)}. Name the file with --swarm-key, or leave the closed swarm with --no-swarm-key.`,
    )
  }
  const [hex, base64] = [HEX_FILE, BASE64_FILE].map((form) => form.exec(text.trim())?.[1])
  if (hex) return Buffer.from(hex, 'hex')
  if (base64) return Buffer.from(base64, 'base64')
  throw new RookeryError(
    'invalid_key',
    `${path} is not a swarm key. That has three lines: ${HEADER}, /base16/, and 64 hex digits. Copy a member's file whole, or make one with "rookery swarm-key FILE".`,
  )
}

/** Names a key without giving it away, so that two owners can compare theirs. */
export function fingerprintOf(key: Uint8Array): string {
  return hash('sha256', Buffer.concat([Buffer.from('rookery-swarm-v1\n'), key])).slice(0, 16)
}
