// The inputs that operations of several kinds take.
import { isAbsolute } from 'node:path'
import { z } from 'zod'
import type { Json } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { urlSchema } from '../protocol/schema.js'

/** As it was typed, so it may be only a prefix. */
export const id = z.string().min(1).max(LIMITS.idLength)
/** As it was typed: `core.agents` works out whom it means. */
export const agent = id
export const cursor = z.int().min(0)
export const pageLimit = z.int().min(1).max(LIMITS.pageEntries)
export const waitMs = z.int().min(0).max(LIMITS.longestWaitMs).optional()
/** The node may have another working folder than its caller, so a path must be absolute. */
export const absolutePath = z.string().refine(isAbsolute, 'expected an absolute path')
/** Where an agent outside the mesh takes mail. */
export const inboxUrl = urlSchema(['http', 'https', 'ws', 'wss'])
export const json = z.custom<Json>((value) => value !== undefined, 'missing')
/** The content of a mail, or of a message to a group. */
export const content = z.custom<Json>(
  (value) => Boolean(value) && ['string', 'object'].includes(typeof value),
  'expected text, or a JSON object',
)
