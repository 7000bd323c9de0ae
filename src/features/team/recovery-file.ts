// The file that holds a team's recovery key.
import { z } from 'zod'
import { SigningKey } from '../../protocol/ed25519.js'
import { RookeryError } from '../../protocol/errors.js'
import { jsonIn } from '../../protocol/json.js'

const FORMAT = 'rookery-team-recovery-v1'
const hex = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[0-9a-f]{64}$/)
const fileSchema = z.object({ format: z.literal(FORMAT), team: hex, seed: hex })

export function encodeRecoveryFile({
  team,
  name,
  seed,
}: {
  team: string
  name: string
  seed: Buffer
}): string {
  return `${JSON.stringify({ format: FORMAT, name, team, seed: seed.toString('hex') }, null, 2)}\n`
}

/** @throws {RookeryError} `invalid_key`. The parser's own message is withheld, as it may quote the secret. */
export function parseRecoveryFile(bytes: Uint8Array, path: string): { team: string; key: SigningKey } {
  const file = fileSchema.safeParse(jsonIn(bytes)).data
  if (file) return { team: file.team, key: new SigningKey(Buffer.from(file.seed, 'hex')) }
  throw new RookeryError(
    'invalid_key',
    `${path} is not a team's recovery file, as "rookery team create" writes it in UTF-8, or it is damaged.`,
  )
}
