// Each limit of a format, at its edge and one past it.
import { expect, it } from 'vitest'
import { readBatch } from '../../src/features/mail/batch.js'
import { refusalSchema } from '../../src/protocol/alf/acknowledgement.js'
import { attestationText, inspectAttestation } from '../../src/protocol/alf/attestation.js'
import { canonicalAlf } from '../../src/protocol/alf/canonical.js'
import { safeNames } from '../../src/protocol/alf/filenames.js'
import { authFrame, Greeter } from '../../src/protocol/alf/handshake.js'
import { checkStamp } from '../../src/protocol/alf/hashcash.js'
import { withHop } from '../../src/protocol/alf/hops.js'
import { checkFreshness, parseMessage } from '../../src/protocol/alf/message.js'
import { parseRecord } from '../../src/protocol/alf/record.js'
import { signText } from '../../src/protocol/alf/signature.js'
import { parseStrictJson } from '../../src/protocol/alf/strict-json.js'
import { unwrap } from '../../src/protocol/alf/wrappers.js'
import { isRefusal } from '../../src/protocol/errors.js'
import { groupNameSchema, rosterNoticeSchema } from '../../src/protocol/groups/invitation.js'
import { rosterSchema } from '../../src/protocol/groups/roster.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { parseBallot, parseOpening } from '../../src/protocol/polls/payloads.js'
import { fetchedSchema, requestSchema } from '../../src/protocol/reconcile/messages.js'
import { displayName } from '../../src/protocol/swarmrelay/display-name.js'
import { checkEntry } from '../../src/protocol/swarmrelay/entry.js'
import { unpackGossip } from '../../src/protocol/swarmrelay/gossip.js'
import { hookSpecSchema } from '../../src/protocol/swarmrelay/hook.js'
import { isFresh, signProof, verifiedProof } from '../../src/protocol/swarmrelay/registration.js'
import { checkAction, signAction } from '../../src/protocol/tasks/action.js'
import { parseFields } from '../../src/protocol/tasks/payloads.js'
import { wordsOf } from '../../src/protocol/words.js'
import { altered, nested, range, signed } from '../support/fixtures.js'
import { alice, bob, openingOf, T0 } from '../support/ledger.js'
import { letter } from '../support/mail.js'

const x = (length) => 'x'.repeat(length)
const many = (count, value) => Array(count).fill(value)
const agentIds = (count) => range(count).map((index) => `agent_${String(index).padStart(16, '0')}`)
const { did } = alice.identity

const entry = signed(alice)
const asEntry = (fields) => !isRefusal(checkEntry(altered(entry, fields)))
const opening = openingOf().envelope.payload
const asPoll = (fields) => typeof parseOpening({ ...opening, ...fields }, 'mesh') === 'object'
const task = { title: 'a', description: 'b', requiredCapabilities: [], timeoutMs: 60_000, reward: null }
const asTask = (fields) => typeof parseFields({ ...task, ...fields }) === 'object'
const hook = { url: 'http://localhost/', channels: ['a'], secret: x(32) }
const asHook = (fields) => hookSpecSchema.safeParse({ ...hook, ...fields }).success
const message = JSON.parse(letter('alice', 'bob', { level: 0, timestamp: new Date(T0).toISOString() }))
const received = (fields) => parseMessage(JSON.stringify({ ...message, ...fields }))
const record = { did, version: 0, card: { did }, addresses: [], mailboxes: [], signature: '' }
const asRecord = (fields) => parseRecord(JSON.stringify({ ...record, ...fields })) !== undefined

const profile = { name: 'a', x25519PublicKey: null, capabilities: [], metadata: {}, endpoint: null }
const proofOf = (fields, more) =>
  signProof(
    { hub: 'http://localhost', expectedRevision: 0, profile: { ...profile, ...fields }, ...more },
    alice,
    T0,
  )
const asProfile = (fields, more) => verifiedProof(proofOf(fields, more)) !== undefined
const asMetadata = (metadata) => asProfile({ metadata })

function attestationOf(fields) {
  const unsigned = { v: 2, issuer: did, subject: did, role: 'owner', issued_at: 'now', ...fields }
  return { ...unsigned, signature: signText(alice, attestationText(unsigned, did)) }
}
const asAttestation = (fields) => inspectAttestation(attestationOf(fields), did, T0).state === 'valid'

function asParcel(header, messages = []) {
  const frames = [Buffer.from([JSON.stringify(header), ...messages].join('\n')), Buffer.alloc(0)]
  return readBatch({ read: async () => frames.shift() }).then(Boolean, () => false)
}

const wrapped = (depth) =>
  range(depth).reduce(
    (payload) => ({ ...payload, content: { ...message, payload, signature: null } }),
    message.payload,
  )

/** Whether something of that size is taken whole. */
const TAKES = {
  idLength: (n) => asEntry({ id: x(n) }),
  channelLength: (n) => asEntry({ channel: x(n) }),
  typeLength: (n) => asEntry({ type: x(n) }),
  recipientKeys: (n) =>
    asEntry({
      encrypted: true,
      nonce: '0'.repeat(24),
      ...signedCiphertext,
      recipientKeys: Object.fromEntries(agentIds(n).map((id) => [id, 'ab'])),
    }),
  gossipMessageBytes: (n) =>
    !isRefusal(unpackGossip('stock', Buffer.from(JSON.stringify(entry).padEnd(n)))[0]),
  gossipBatchEntries: (n) => unpackGossip('batch', Buffer.from(JSON.stringify(many(n, entry)))).length === n,
  syncRanges: (n) => requestSchema.safeParse({ describe: many(n, { lower: '', upper: 'ff' }) }).success,
  syncBatchEntries: (n) => fetchedSchema.safeParse({ entries: many(n, 0), resume: null }).success,
  wordLength: (n) => wordsOf(x(n)).includes(x(n)),

  pollTextLength: (n) => asPoll({ title: x(n) }),
  pollDescriptionLength: (n) => asPoll({ description: x(n) }),
  pollOptions: (n) => asPoll({ options: range(n).map(String) }),
  pollVoters: (n) => asPoll({ electorate: { type: 'list', agentIds: agentIds(n) } }),
  ballotReferenceLength: (n) =>
    typeof parseBallot({ pollId: 'a', pollHash: '0'.repeat(64), choice: 0, justificationRef: x(n) }) ===
    'object',
  taskTitleLength: (n) => asTask({ title: x(n) }),
  taskDescriptionLength: (n) => asTask({ description: x(n) }),
  taskCapabilities: (n) => asTask({ requiredCapabilities: many(n, 'a') }),
  taskRewardLength: (n) => asTask({ reward: x(n) }),
  shortestLeaseMs: (n) => asTask({ timeoutMs: n }),
  longestLeaseMs: (n) => asTask({ timeoutMs: n }),
  taskActionMs: (n) =>
    !checkAction(
      signAction({ action: 'claim', taskId: 'a', timestamp: T0, payload: {} }, alice),
      alice.identity.publicKey,
      T0 + n,
    ),

  mailReceiveBytes: (n) => !isRefusal(parseMessage(JSON.stringify(message).padEnd(n))),
  mailDepth: (n) => !isRefusal(parseStrictJson(JSON.stringify(nested(n)))),
  mailValues: (n) => !isRefusal(parseStrictJson(JSON.stringify(many(n - 1, 0)))),
  mailAttachments: (n) =>
    !isRefusal(
      received({
        payload: {
          ...message.payload,
          attachments: many(n, { filename: '', content_type: '', transfer: '' }),
        },
      }),
    ),
  mailHops: (n) => !isRefusal(withHop(received({ transit: { route: many(n - 1, {}) } }), bob, 'bob', T0)),
  mailWrappers: (n) => unwrap(wrapped(n)).length === n,
  mailAheadMs: (n) => !checkFreshness(message, T0 - n),
  mailAgeMs: (n) => !checkFreshness(message, T0 + n),
  mailBatchMessages: (n) => asParcel({}, many(n, '{}')),
  mailBatchRecords: (n) => asParcel({ records: many(n, '') }),
  stampLength: (n) =>
    !checkStamp('1:0:2026-01-01:a:::'.padEnd(n, '0'), { to: 'a', timestamp: '2026-01-01', bits: 0 }),
  refusalLength: (n) =>
    refusalSchema.parse({ reason: 'busy', status: 503, message: x(n) }).message.length === n,
  fileStemBytes: (n) => safeNames([x(n)])[0] === x(n),
  fileExtensionLength: (n) => safeNames([`${x(200)}.${x(n - 1)}`])[0].includes('.'),
  agentRecordBytes: (n) => parseRecord(JSON.stringify(record).padEnd(n)) !== undefined,
  addressesPerPeer: (n) => asRecord({ addresses: many(n, '') }),
  mailboxesPerAgent: (n) => asRecord({ mailboxes: many(n, { did, addresses: [] }) }),
  attestationBytes: (n) => asAttestation({ scope: x(n - canonicalAlf(attestationOf({ scope: '' })).length) }),
  claimsBytes: (n) => asAttestation({ claims: { a: x(n - '{"a":""}'.length) } }),
  claimsDepth: (n) => asAttestation({ claims: { a: nested(n - 1) } }),
  handshakeMs: (n) => new Greeter(bob).answer(authFrame(alice, T0), false, T0 + n).reply.success,

  groupNameLength: (n) => groupNameSchema.safeParse(x(n)).success,
  groupMembers: (n) => rosterNoticeSchema.safeParse({ version: 1, members: many(n, did) }).success,
  groupRosters: (n) => rosterSchema.shape.version.safeParse(n).success,

  urlLength: (n) => asHook({ url: hook.url.padEnd(n, 'x') }),
  hookFilters: (n) => asHook({ channels: many(n, 'a') }),
  shortestHookSecret: (n) => asHook({ secret: x(n) }),
  longestHookSecret: (n) => asHook({ secret: x(n) }),
  shortestCoalesceSeconds: (n) => asHook({ coalesceSeconds: n }),
  longestCoalesceSeconds: (n) => asHook({ coalesceSeconds: n }),

  profileProofBytes: (n) => {
    const hubOf = (length) => ({ hub: `http://${x(length)}` })
    return asProfile({}, hubOf(n - JSON.stringify(proofOf({}, hubOf(0))).length))
  },
  profileProofMs: (n) => asProfile({}, { expiresAt: T0 + n }),
  profileAheadMs: (n) => isFresh(proofOf({}), T0 - n),
  profileNameBytes: (n) => asProfile({ name: x(n) }),
  displayNameLength: (n) => displayName(x(n)) !== undefined,
  profileCapabilities: (n) => asProfile({ capabilities: many(n, 'a') }),
  capabilityBytes: (n) => asProfile({ capabilities: [x(n)] }),
  metadataBytes: (n) => asMetadata({ a: [...many(4, x(2000)), x(n - 8022)] }),
  metadataValues: (n) => asMetadata({ a: many(4, many(100, 0)), b: many(n - 407, 0) }),
  metadataDepth: (n) => asMetadata({ a: nested(n - 1) }),
  metadataItems: (n) => asMetadata({ a: many(n, 0) }),
  metadataTextBytes: (n) => asMetadata({ a: x(n) }),
  metadataNameBytes: (n) => asMetadata({ [x(n)]: 0 }),
}

const { payload, checksum } = signed(alice, { payload: { ciphertext: '0'.repeat(32) } }).envelope
const signedCiphertext = { payload, checksum }

it.each(Object.entries(TAKES))('takes %s, and no more', async (name, takes) => {
  const past = LIMITS[name] + (name.startsWith('shortest') ? -1 : 1)
  expect([await takes(LIMITS[name]), await takes(past)]).toEqual([true, false])
})
