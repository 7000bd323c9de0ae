// How an agent comes into a group, and goes out of it.
import { z } from 'zod'
import { env } from '../../core/env.js'
import { keyOfDid } from '../alf/did.js'
import { isSignedBy, signText } from '../alf/signature.js'
import { SigningKey } from '../ed25519.js'
import { LIMITS } from '../limits.js'
import { hexSchema } from '../schema.js'
import { GROUP_MODES } from './names.js'

export const groupNameSchema = z
  .string()
  .trim()
  .min(1)
  .max(LIMITS.groupNameLength)
  .refine((name) => name.isWellFormed() && !/\p{Cc}/u.test(name), 'cannot hold a control character')
  .refine((name) => !/^(?:did:|z6Mk)/i.test(name), "cannot start as a group's id does")

export const INVITATION_TYPE = 'application/x-rookery-group-invitation+json'
export const ROSTER_NOTICE_TYPE = 'application/x-rookery-group-roster+json'

/** Any ALF agent can join or leave a trusted relay by mailing one of these words as the whole message. */
export const ACCEPT = '/accept'
export const LEAVE = '/leave'

export const didSchema = z.string().refine(keyOfDid)
const version = z.int().min(1)

const invitationSchema = z.object({
  group: didSchema,
  name: groupNameSchema,
  mode: z.enum(GROUP_MODES),
  /** The roster's version when the invitation was written. */
  version,
  /** Good for one admission, so an old consent cannot bring a removed member back. */
  ticket: hexSchema(32),
  proof: z.string().optional(),
})

export type Invitation = z.output<typeof invitationSchema>

export const consentSchema = z.object({ ticket: hexSchema(32) })
export const leaveSchema = z.object({ version, messages: z.int().min(0) })
export const rosterNoticeSchema = z.object({
  version,
  members: z.array(didSchema).max(LIMITS.groupMembers),
})

function ownerText(owner: string): string {
  return `rookery-group-owner-v1\n${owner}`
}

/** Makes a new DID, whose key signs the owner's name and is then thrown away. So a group's id proves who owns it. */
export function foundGroup(owner: string): { group: string; proof: string } {
  const key = new SigningKey(env.randomBytes(32))
  return { group: key.identity.did, proof: signText(key, ownerText(owner)) }
}

export function isOwner(agent: string, group: string, proof: unknown): boolean {
  return isSignedBy(group, ownerText(agent), proof)
}

/** Undefined unless `sender` can invite to that group. A trusted relay is its own group. */
export function invitationIn(content: unknown, sender: string): Invitation | undefined {
  const { data } = invitationSchema.safeParse(content)
  if (!data) return undefined
  const mayInvite =
    data.mode === 'shared-key' ? isOwner(sender, data.group, data.proof) : data.group === sender
  return mayInvite ? data : undefined
}
