import { mkdir } from 'node:fs/promises'
import { z } from 'zod'
import { env } from '../../core/env.js'
import { pathIn } from '../../core/home/paths.js'
import { commandOn } from '../../core/home/suggestion.js'
import { SigningKey } from '../../protocol/ed25519.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { jsonIn } from '../../protocol/json.js'
import { hexSchema } from '../../protocol/schema.js'
import { type Secrets, x25519PublicKeyOf } from '../../protocol/swarmrelay/identity-file.js'
import { ensureBirth } from '../../store/birth.js'
import { createFile, readIfPresent } from '../../store/durable-file.js'
import { prepareFolder } from '../../store/folder.js'

/** The file holds the public keys too, so that damage is noticed: any 32 bytes are a valid secret. */
const keyFileSchema = z.object({
  version: z.literal(1),
  seed: hexSchema(64),
  publicKey: hexSchema(64),
  x25519: z.object({ secret: hexSchema(64), publicKey: hexSchema(64) }).optional(),
})

function keyOf(seed: string, dmSecret: string | undefined): SigningKey {
  return new SigningKey(Buffer.from(seed, 'hex'), dmSecret ? Buffer.from(dmSecret, 'hex') : undefined)
}

/** @throws {RookeryError} `key_exists`: a key is never overwritten. */
export async function createKey(
  home: string,
  secrets: Secrets = { seed: env.randomBytes(32).toString('hex') },
): Promise<SigningKey> {
  const { seed, x25519Secret: secret } = secrets
  const key = keyOf(seed, secret)
  const file: z.infer<typeof keyFileSchema> = { version: 1, seed, publicKey: key.identity.publicKey }
  if (secret) file.x25519 = { secret, publicKey: x25519PublicKeyOf(secret) }

  await mkdir(home, { recursive: true, mode: 0o700 })
  await createSecretFile(pathIn(home, 'key'), `${JSON.stringify(file, null, 2)}\n`)
  // The store's age counts from now, so that it takes on a poll which names this agent before its first start.
  await prepareFolder(pathIn(home, 'store'))
  await ensureBirth(pathIn(home, 'store'))
  return key
}

/** @throws {RookeryError} `key_exists`. */
export async function createSecretFile(path: string, text: string): Promise<void> {
  await createFile(path, text).catch((error) => {
    if (codeOf(error) !== 'EEXIST') throw error
    throw new RookeryError(
      'key_exists',
      `${path} exists, and a key is never overwritten. Choose another place.`,
    )
  })
}

/** @throws {RookeryError} `no_key` or `invalid_key`. */
export async function demandKey(home: string): Promise<SigningKey> {
  const key = await readKey(home)
  if (key) return key
  throw new RookeryError('no_key', `${home} has no key. Make one with ${commandOn(home, 'init')}.`)
}

/**
 * Undefined if the home has no key.
 * @throws {RookeryError} `invalid_key`. The parser's own message is withheld, as it may quote the secret.
 */
export async function readKey(home: string): Promise<SigningKey | undefined> {
  const path = pathIn(home, 'key')
  const bytes = await readIfPresent(path)
  if (bytes === undefined) return undefined

  const file = keyFileSchema.safeParse(jsonIn(bytes)).data
  if (file) {
    const key = keyOf(file.seed, file.x25519?.secret)
    const x25519Matches = !file.x25519 || x25519PublicKeyOf(file.x25519.secret) === file.x25519.publicKey
    if (key.identity.publicKey === file.publicKey && x25519Matches) return key
  }
  throw new RookeryError(
    'invalid_key',
    `The key file ${path} is damaged, and was left as it is. Restore it from a backup, or move it away to start as a new agent.`,
  )
}
