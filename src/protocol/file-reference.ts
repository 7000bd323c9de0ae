// How a file is named: by its digest, and in a mail by where to ask for it.
import { z } from 'zod'
import { keyOfDid } from './alf/did.js'

function digestWith(digits: string, expected: string): z.ZodType<string, string> {
  return z
    .string()
    .trim()
    .toLowerCase()
    .regex(new RegExp(`^(?:sha256:)?[0-9a-f]{${digits}}$`), expected)
    .transform((text) => text.replace(/^(?:sha256:)?/, 'sha256:'))
}

/** Takes a digest as people type it, and gives it as `sha256:` and lower-case hex. */
export const digestSchema = digestWith(
  '64',
  'expected a SHA-256 digest: 64 hex digits, with or without sha256:',
)
export const digestStartSchema = digestWith('1,64', 'expected a SHA-256 digest, or its first hex digits')

export interface FileReference {
  /** The DID of the agent that serves it. */
  holder: string
  /** Names the share, so that the recipient can say when it has no more need of it. */
  shareId: string
}

export function urlOf({ holder, shareId }: FileReference): string {
  return `rookery:${holder}/${shareId}`
}

/** Undefined for any other URL. */
export function referenceIn(url: string): FileReference | undefined {
  const [, holder = '', shareId = ''] = /^rookery:([^/]+)\/([\w-]{1,64})$/.exec(url) ?? []
  return keyOfDid(holder) && { holder, shareId }
}
