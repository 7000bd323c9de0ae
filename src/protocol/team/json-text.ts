// Users' JSON is held in the state as text, which is compact, and cannot be altered by whoever reads it.
import { z } from 'zod'
import { checkJson } from '../json.js'
import { LIMITS } from '../limits.js'
import { SHAPE } from './json-bounds.js'

export const jsonTextSchema = z.string().refine((text) => {
  try {
    return Buffer.byteLength(text) <= LIMITS.teamValueBytes && !checkJson(JSON.parse(text), SHAPE)
  } catch {
    return false
  }
})
