// What a group's channel and its entries are called.
import { z } from 'zod'
import { sha256Hex } from '../hash.js'
import { LIMITS } from '../limits.js'

export const GROUP_MODES = ['shared-key', 'trusted-relay'] as const

/** The envelope types of a shared-key group. */
export const GROUP_ENTRY = {
  message: 'group_message',
  roster: 'group_roster',
  kept: 'group_kept',
  consent: 'group_consent',
  leave: 'group_leave',
} as const

export const groupNameSchema = z
  .string()
  .trim()
  .min(1)
  .max(LIMITS.groupNameLength)
  .refine((name) => name.isWellFormed() && !/\p{Cc}/u.test(name), 'cannot hold a control character')
  .refine((name) => !/^(?:did:|z6Mk)/i.test(name), "cannot start as a group's id does")

export function groupChannel(group: string): string {
  return `group-${sha256Hex(group).slice(0, 32)}`
}

export function isGroupChannel(name: string): boolean {
  return /^group-[0-9a-f]{32}$/.test(name)
}
