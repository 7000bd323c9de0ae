import { z } from 'zod'
import type { SigningKey } from '../ed25519.js'
import { isRefusal } from '../errors.js'
import { LIMITS } from '../limits.js'
import { canonicalAlf } from './canonical.js'
import { checkCard } from './card.js'
import { keyOfDid } from './did.js'
import { isSignedBy, signText } from './signature.js'
import { parseStrictJson } from './strict-json.js'
import type { AgentRecord } from './types.js'

const addresses = z.array(z.string()).max(LIMITS.addressesPerPeer)
const recordSchema = z.object({
  did: z.string(),
  version: z.int().min(0),
  card: z.object({ did: z.string() }),
  addresses,
  mailboxes: z.array(z.object({ did: z.string(), addresses })).max(LIMITS.mailboxesPerAgent),
  signature: z.string(),
})

function recordText({
  signature,
  ...signed
}: Omit<AgentRecord, 'signature'> & { signature?: string }): string {
  return `rookery-agent-record-v1\n${canonicalAlf(signed)}`
}

export function signRecord(fields: Omit<AgentRecord, 'did' | 'signature'>, key: SigningKey): AgentRecord {
  const record = { did: key.identity.did, ...fields }
  return { ...record, signature: signText(key, recordText(record)) }
}

/** Undefined unless the text has the form of a record. Ask `isAuthentic` before believing it. */
export function parseRecord(text: string): AgentRecord | undefined {
  const json = Buffer.byteLength(text) <= LIMITS.agentRecordBytes ? parseStrictJson(text) : undefined
  if (!json || isRefusal(json) || !recordSchema.safeParse(json.value).success) return undefined
  return json.value as AgentRecord
}

export function isAuthentic(record: AgentRecord): boolean {
  return (
    isSignedBy(record.did, recordText(record), record.signature) &&
    record.card.did === record.did &&
    checkCard(record.card) === undefined &&
    record.mailboxes.every(({ did }) => keyOfDid(did))
  )
}
