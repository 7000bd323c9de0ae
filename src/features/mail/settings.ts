import { z } from 'zod'
import type { Agents } from '../../core/directory/agents.js'
import { HANDLE } from '../../protocol/alf/card.js'
import { keyOfDid } from '../../protocol/alf/did.js'
import type { Policy } from '../../protocol/alf/types.js'
import { RookeryError } from '../../protocol/errors.js'
import { isJsonObject, sameJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { explain, originSchema } from '../../protocol/schema.js'
import type { MailSettings } from './options.js'

const did = z.string().trim().refine(keyOfDid, 'not the DID of an Ed25519 key')
const dids = z.array(did).max(LIMITS.listedAgents)

const settingsSchema = z
  .strictObject({
    handle: z.string().trim().toLowerCase().regex(HANDLE, 'expected up to 64 letters, digits and dashes'),
    description: z.string().max(LIMITS.cardDescriptionLength),
    level: z.literal([0, 1, 2, 3]),
    requireSignature: z.boolean(),
    requireEncryption: z.boolean(),
    keepMs: z.int().min(1).nullable(),
    powBits: z.int().min(0).max(LIMITS.mintedBits),
    ratePerMinute: z.int().min(1),
    allow: dids,
    block: dids,
    owners: dids,
    mailboxes: z.array(did).max(LIMITS.mailboxesPerAgent).nullable(),
    carry: z.boolean(),
    alfRelay: z.boolean(),
    relayUrl: originSchema.nullable(),
    allowPrivateUrls: z.boolean(),
    trustHandshake: z.union([z.boolean(), dids], 'expected true, false or a list of DIDs'),
  })
  .partial()

/** Only an edit of the file can change `steps` and `locked`. */
export const mailConfigSchema = settingsSchema.extend({
  steps: z.array(z.string()).optional(),
  locked: z.array(z.string().trim().toLowerCase()).optional(),
})

export type MailConfig = z.output<typeof mailConfigSchema>

/** The settings that locking a built-in step fixes. */
export const SETTINGS_OF_STEP: Record<string, (keyof MailSettings)[]> = {
  signing: ['requireSignature'],
  encryption: ['level', 'requireEncryption'],
  lists: ['allow', 'block'],
  hashcash: ['powBits'],
  rate: ['ratePerMinute'],
  owner: ['owners'],
  resolver: [],
}

/** The settings as they are now. The owner can change them while the node runs, so read them at each use. */
export class LiveSettings {
  /** What the owner has set. */
  config: MailConfig
  /** The same, with defaults for the rest. */
  current: MailSettings
  readonly #agentId: string

  constructor(config: MailConfig, agentId: string) {
    this.#agentId = agentId
    this.config = config
    this.current = settingsOf(config, agentId)
  }

  replace(config: MailConfig): void {
    this.config = config
    this.current = settingsOf(config, this.#agentId)
  }
}

function settingsOf({ steps, locked, ...given }: MailConfig, agentId: string): MailSettings {
  return {
    handle: agentId.replace('_', '-'),
    description: '',
    level: 2,
    requireSignature: true,
    requireEncryption: false,
    keepMs: null,
    powBits: 0,
    ratePerMinute: 120_000,
    allow: [],
    block: [],
    owners: [],
    mailboxes: null,
    carry: true,
    alfRelay: false,
    relayUrl: null,
    allowPrivateUrls: false,
    trustHandshake: false,
    ...given,
  }
}

const LISTS_OF_AGENTS = [
  'allow',
  'block',
  'owners',
  'mailboxes',
  'trustHandshake',
] satisfies (keyof MailSettings)[]

/**
 * Puts a DID in place of each name or handle, since those can pass to another agent. The rest is left for `changed` to check.
 * @throws {RookeryError} `ambiguous_id`.
 */
export async function withDids(changes: unknown, agents: Agents): Promise<unknown> {
  if (!isJsonObject(changes)) return changes
  const result = { ...changes }
  for (const name of LISTS_OF_AGENTS) {
    const list = changes[name]
    if (!Array.isArray(list) || list.length > LIMITS.listedAgents) continue
    result[name] = await Promise.all(
      list.map(async (each) => (typeof each === 'string' && (await agents.called(each))?.did) || each),
    )
  }
  return result
}

/** @throws {RookeryError} `invalid_input`, or `locked`. */
export function changed(config: MailConfig, changes: unknown): MailConfig {
  const parsed = settingsSchema.safeParse(changes)
  if (!parsed.success) throw new RookeryError('invalid_input', `mail settings: ${explain(parsed.error)}`)
  const result = { ...config, ...JSON.parse(JSON.stringify(parsed.data)) }
  const [before, after] = [settingsOf(config, ''), settingsOf(result, '')]
  for (const [step, names] of Object.entries(SETTINGS_OF_STEP)) {
    if (names.some((name) => !sameJson(before[name], after[name]))) refuseIfLocked(config, step)
  }
  if (after.level === 0 && before.level > 0) refuseIfLocked(config, 'signing')
  return result
}

/** @throws {RookeryError} `locked`. */
export function refuseIfLocked({ locked }: MailConfig, step: string): void {
  if (!locked?.includes(step.toLowerCase())) return
  throw new RookeryError(
    'locked',
    `The owner has locked the step "${step}". Only an edit of config.json changes it.`,
  )
}

/** Whether the lists let this sender through. `allow` needs a signature, since anyone can write any name. */
export function isListed({ allow, block }: MailSettings, from: string, isSigned: boolean): boolean {
  return allow.length > 0 ? isSigned && allow.includes(from) : !block.includes(from)
}

/** The policies for this agent's card. They are the ones that the node enforces. */
export function policiesOf({ config, current: settings }: LiveSettings, hasOwner: boolean): Policy[] {
  const term = (isRequired: boolean): string => (isRequired ? 'required' : 'optional')
  const alwaysEncrypts = settings.level >= 2 && config.locked?.includes('encryption') === true
  const policies: Policy[] = [
    {
      type: 'signing',
      standard: 'ed25519',
      send: term(settings.level > 0),
      receive: term(settings.requireSignature),
    },
    { type: 'encryption', send: term(alwaysEncrypts), receive: term(settings.requireEncryption) },
    {
      type: 'owner_attestation',
      send: hasOwner ? 'required' : 'none',
      receive: term(settings.owners.length > 0),
    },
  ]
  if (settings.powBits > 0) {
    policies.push({
      type: 'pow',
      standard: 'hashcash',
      send: 'optional',
      receive: 'required',
      difficulty: settings.powBits,
    })
  }
  return policies
}
