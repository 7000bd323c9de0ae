// A roster lists a group's members, and carries a new key that is wrapped for each of them.
import { z } from 'zod'
import { env } from '../../core/env.js'
import { decryptText, encryptText, KEY_BYTES } from '../alf/cipher.js'
import { demandKeyOf } from '../alf/did.js'
import { encryptPayload } from '../alf/encryption.js'
import { checkPayloadForm } from '../alf/message.js'
import { decrypted } from '../alf/sealing.js'
import type { AlfPayload } from '../alf/types.js'
import type { SigningKey } from '../ed25519.js'
import { isRefusal } from '../errors.js'
import { LIMITS } from '../limits.js'
import { hexSchema } from '../schema.js'
import { didSchema, groupNameSchema } from './invitation.js'
import type { GroupKey } from './message.js'

const KEY_TYPE = 'application/x-alf-group-key+json'
const NAME_CONTEXT = 'rookery-group-name-v1'

const identities = z.array(hexSchema(64))

export const rosterSchema = z.object({
  group: z.string(),
  /** The group's signature on its owner. */
  proof: z.string(),
  version: z.int().min(1).max(LIMITS.groupRosters),
  kid: hexSchema(32),
  /** Encrypted with the key. */
  name: z.string(),
  /** For each member, the group's key, encrypted to it as a level 2 payload. */
  members: z.record(
    didSchema,
    z.custom<AlfPayload>((value) => !checkPayloadForm(value)),
  ),
  /** For each member that this version removes, the identities of the lists of its messages that stay valid. */
  removed: z.record(didSchema, identities),
})

export const keptSchema = z.object({ entries: identities })

export type Roster = z.output<typeof rosterSchema>

const keySchema = z.object({ group: z.string(), kid: z.string(), key: z.base64().length(44) })

export function newRoster(
  { members, name, ...fields }: Omit<Roster, 'kid' | 'members'> & { members: string[] },
  now: number,
): Roster {
  const kid = env.randomBytes(16).toString('hex')
  const key = env.randomBytes(KEY_BYTES)
  const payload = {
    content: { group: fields.group, kid, key: key.toString('base64') },
    content_type: KEY_TYPE,
    sent_at: new Date(now).toISOString(),
  }
  const wrapped = members.map((did) => [did, encryptPayload(payload, demandKeyOf(did).agreementKey)])
  return { ...fields, kid, name: encryptText(name, key, NAME_CONTEXT), members: Object.fromEntries(wrapped) }
}

/** Undefined for one who is not a member. */
export function keyIn({ group, kid, members }: Roster, member: SigningKey): GroupKey | undefined {
  const wrapped = members[member.identity.did]
  const opened = wrapped && decrypted(wrapped, member)
  const given = opened && !isRefusal(opened) ? keySchema.safeParse(opened.payload.content).data : undefined
  return given?.group === group && given.kid === kid
    ? { kid, key: Buffer.from(given.key, 'base64') }
    : undefined
}

export function nameIn(roster: Roster, { key }: GroupKey): string | undefined {
  return groupNameSchema.safeParse(decryptText(roster.name, key, NAME_CONTEXT)).data
}
