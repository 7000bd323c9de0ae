// What a group's channel and its entries are called. The command line loads this, so it does without zod.
import { sha256Hex } from '../hash.js'

export const GROUP_MODES = ['shared-key', 'trusted-relay'] as const

/** The envelope types of a shared-key group. */
export const GROUP_ENTRY = {
  message: 'group_message',
  roster: 'group_roster',
  kept: 'group_kept',
  consent: 'group_consent',
  leave: 'group_leave',
} as const

export function groupChannel(group: string): string {
  return `group-${sha256Hex(group).slice(0, 32)}`
}

export function isGroupChannel(name: string): boolean {
  return /^group-[0-9a-f]{32}$/.test(name)
}
