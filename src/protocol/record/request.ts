// A request is one line: a member's signature, and then the JSON that it signed.
import { z } from 'zod'
import { isValidSignature, type SigningKey } from '../ed25519.js'
import { sha256Hex } from '../hash.js'
import { jsonIn } from '../json.js'
import { LIMITS } from '../limits.js'
import { hexSchema } from '../schema.js'
import { type Block, countSchema, invalidRecord } from './block.js'

const CONTEXT = 'rookery-request-v1|'
const SIGNATURE_LENGTH = 128
const LINE = /^[0-9a-f]{128}\{[^\n]*$/

const contentSchema = z.object({
  team: z.string(),
  epoch: countSchema,
  /** The public key of the member that signed it. */
  member: hexSchema(64),
  /** One more than that of the member's last request. Only one request with each number is ever applied. */
  sequence: countSchema,
  /** It is not applied in a block whose time is later. */
  deadline: countSchema,
  /** They succeed or fail one by one, in order. */
  operations: z.array(z.unknown()).max(LIMITS.requestOperations),
})

export type RequestContent = z.output<typeof contentSchema>

export interface Request extends RequestContent {
  /** Tells it from another request with the same sequence. */
  id: string
  line: string
}

function requestOf(content: RequestContent, line: string): Request {
  return { ...content, id: line.slice(0, 32), line }
}

export function signRequest(key: SigningKey, content: Omit<RequestContent, 'member'>): Request {
  const whole = { ...content, member: key.identity.publicKey }
  const text = JSON.stringify(whole)
  return requestOf(whole, key.sign(CONTEXT + text) + text)
}

/** Undefined unless the line is a request that its member signed. */
export function openRequest(line: string): Request | undefined {
  // Half of a surrogate pair has no bytes of its own, so two such lines could share one signature.
  if (Buffer.byteLength(line) > LIMITS.requestBytes || !LINE.test(line) || !line.isWellFormed())
    return undefined
  const text = line.slice(SIGNATURE_LENGTH)
  const content = contentSchema.safeParse(jsonIn(Buffer.from(text))).data
  const isSigned =
    content && isValidSignature(line.slice(0, SIGNATURE_LENGTH), CONTEXT + text, content.member)
  return isSigned ? requestOf(content, line) : undefined
}

const opened = new WeakMap<Block, Request[]>()

/** For a leader, which checked each request as it came. */
export function noteRequests(block: Block, requests: Request[]): void {
  opened.set(block, requests)
}

/** @throws {RookeryError} `invalid_record` if the body is not the header's, or a request in it is forged. */
export function requestsIn(block: Block): Request[] {
  const known = opened.get(block)
  if (known) return known
  const { header, body } = block
  if (sha256Hex(body) !== header.body)
    throw invalidRecord(`The body of block ${header.position} is not the one that its header names.`)
  const requests = (body ? body.split('\n') : []).map((line) => {
    const request = openRequest(line)
    if (!request) throw invalidRecord(`Block ${header.position} holds a forged request.`)
    return request
  })
  opened.set(block, requests)
  return requests
}

/** The requests of a block that has been applied are not needed again. */
export function releaseRequests(block: Block): void {
  opened.delete(block)
}
