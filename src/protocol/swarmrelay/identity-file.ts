import { z } from 'zod'
import { SigningKey } from '../ed25519.js'
import { RookeryError } from '../errors.js'
import { isJsonObject } from '../json.js'
import { explain, hexSchema } from '../schema.js'
import { AgreementKey } from '../x25519.js'

/** An agent's secrets, each 64 hex digits. */
export interface Secrets {
  seed: string
  /** SwarmRelay makes its DM key separately, so it cannot be derived again from the seed. */
  x25519Secret?: string
}

const anyCase = z.string().trim().toLowerCase()
const publicKey = anyCase.pipe(hexSchema(64)).optional()

/** A PKCS#8 private key in hex is a fixed prefix for its curve, and then the secret. */
function pkcs8(prefix: string): z.ZodType<string> {
  return anyCase
    .pipe(hexSchema(96).startsWith(prefix, 'not a PKCS#8 key of the right curve'))
    .transform((der) => der.slice(prefix.length))
}

const ed25519Secret = pkcs8('302e020100300506032b657004220420')

const cliFileSchema = z.object({
  signingPrivateKey: ed25519Secret,
  signingPublicKey: publicKey,
  agentId: anyCase.optional(),
  encryptionPrivateKey: pkcs8('302e020100300506032b656e04220420').optional(),
  encryptionPublicKey: publicKey,
})

const meshFileSchema = z.object({ privateKeyHex: ed25519Secret, publicKeyHex: publicKey }).transform(
  (file): z.output<typeof cliFileSchema> => ({
    signingPrivateKey: file.privateKeyHex,
    signingPublicKey: file.publicKeyHex,
  }),
)

export function x25519PublicKeyOf(secret: string): string {
  return new AgreementKey(Buffer.from(secret, 'hex')).publicKey
}

/**
 * Reads the identity file of SwarmRelay's CLI, or that of its mesh program.
 * @throws {RookeryError} `invalid_key`, with a message that holds no secret.
 */
export function parseIdentityFile(value: unknown): Secrets {
  const schema = isJsonObject(value) && 'privateKeyHex' in value ? meshFileSchema : cliFileSchema
  const parsed = schema.safeParse(value)
  if (!parsed.success) throw invalid(explain(parsed.error))

  const file = parsed.data
  const { signingPrivateKey: seed, encryptionPrivateKey: x25519Secret } = file
  const { identity } = new SigningKey(Buffer.from(seed, 'hex'))
  const statedAndDerived = [
    ['public key', file.signingPublicKey, identity.publicKey],
    ['agent id', file.agentId, identity.agentId],
    ['encryption public key', file.encryptionPublicKey, x25519Secret && x25519PublicKeyOf(x25519Secret)],
  ]
  for (const [name, stated, derived] of statedAndDerived) {
    if (stated && derived && stated !== derived) throw invalid(`its ${name} does not match its private key`)
  }
  return { seed, x25519Secret }
}

function invalid(cause: string): RookeryError {
  return new RookeryError('invalid_key', `This is not a usable SwarmRelay identity file: ${cause}.`)
}
