// Each parser gets its own well-formed input, which it must take, and then damaged copies of that.
// It may refuse one, but only in the way that it says it does.
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { splitLines } from '../../src/control/lines.js'
import { dialableText, parseAddress } from '../../src/mesh/addresses.js'
import { FrameFollower } from '../../src/mesh/frame-follower.js'
import { endpointOf } from '../../src/node/home/endpoint.js'
import { acknowledge, answersIn } from '../../src/protocol/alf/acknowledgement.js'
import { attest, inspectAttestation } from '../../src/protocol/alf/attestation.js'
import { signCard } from '../../src/protocol/alf/card.js'
import { ownerFromPhrase } from '../../src/protocol/alf/derivation.js'
import { keyOfDid } from '../../src/protocol/alf/did.js'
import { authFrame, Greeter, serverIn } from '../../src/protocol/alf/handshake.js'
import { checkStamp, mintStamp } from '../../src/protocol/alf/hashcash.js'
import { withHop } from '../../src/protocol/alf/hops.js'
import { messageText, parseMessage } from '../../src/protocol/alf/message.js'
import { demandsOf } from '../../src/protocol/alf/policies.js'
import { isAuthentic, parseRecord, signRecord } from '../../src/protocol/alf/record.js'
import { signerOf, signText } from '../../src/protocol/alf/signature.js'
import { parseStrictJson } from '../../src/protocol/alf/strict-json.js'
import { verifyCard } from '../../src/protocol/alf/verify-card.js'
import { verifyMessage } from '../../src/protocol/alf/verify-message.js'
import { unwrap } from '../../src/protocol/alf/wrappers.js'
import { isRefusal, RookeryError } from '../../src/protocol/errors.js'
import { referenceIn, urlOf } from '../../src/protocol/file-reference.js'
import { foundGroup, invitationIn } from '../../src/protocol/groups/invitation.js'
import { Membership } from '../../src/protocol/groups/membership.js'
import { isGroupMessage, sealForGroup } from '../../src/protocol/groups/message.js'
import { newRoster } from '../../src/protocol/groups/roster.js'
import { identityIn } from '../../src/protocol/identity.js'
import { checkJson, isJsonObject, parseExactJson } from '../../src/protocol/json.js'
import { bareEntry } from '../../src/protocol/ledger/bare-entry.js'
import { Ledger } from '../../src/protocol/ledger/ledger.js'
import { bundleOf, verifyBundle } from '../../src/protocol/polls/bundle.js'
import { HubRecord } from '../../src/protocol/polls/hub-record.js'
import { normalisedHub, parseOpening } from '../../src/protocol/polls/payloads.js'
import { tallyPoll } from '../../src/protocol/polls/poll.js'
import { proveBallot, verifyProof } from '../../src/protocol/polls/proof.js'
import { signControl, verifyControl } from '../../src/protocol/stream-control.js'
import { displayName } from '../../src/protocol/swarmrelay/display-name.js'
import { unpackGossip } from '../../src/protocol/swarmrelay/gossip.js'
import { hookSpecSchema } from '../../src/protocol/swarmrelay/hook.js'
import { parseIdentityFile } from '../../src/protocol/swarmrelay/identity-file.js'
import { channelName } from '../../src/protocol/swarmrelay/names.js'
import { carrying, entryIn, eventSchema, NostrKey } from '../../src/protocol/swarmrelay/nostr.js'
import { signProof, verifiedProof } from '../../src/protocol/swarmrelay/registration.js'
import { conceal, reveal } from '../../src/protocol/swarmrelay/secrecy.js'
import { verifyEntry } from '../../src/protocol/swarmrelay/verify.js'
import { tagsOf } from '../../src/protocol/tags.js'
import { openTask, taskOf } from '../../src/protocol/tasks/task.js'
import { seedOf, signed, verified } from '../support/fixtures.js'
import { alice, bob, carol, idOf, pollScene, T0, taskScene } from '../support/ledger.js'
import { letter, PHRASE } from '../support/mail.js'
import { damaged, mutated, runs, seed, spliced } from './mutation.js'
import { framed } from './stranger.js'

const [ALICE, BOB] = [alice, bob].map(({ identity }) => identity.did)
const entry = signed(alice)
const { attestation } = await attest(signerOf(carol), { subject: ALICE, claims: { a: [1] } })
const policies = [{ type: 'pow', receive: 'required', difficulty: 1 }]
const card = signCard({ handle: 'alice', description: '', attestations: [attestation], policies }, alice, T0)
const record = signRecord(
  { version: 1, card, addresses: ['a'], mailboxes: [{ did: BOB, addresses: [] }] },
  alice,
)
const mail = (level, fields) => JSON.parse(letter('alice', 'bob', { level, ...fields }))
const hopped = withHop(parseMessage(letter('alice', 'bob', { meta: { ttl: 60, route: [] } })), carol, 'c', T0)
const attachments = [{ filename: 'a', content_type: 'text/plain', transfer: 'inline', data: 'YQ==' }]
const wrapper = mail(1, { payload: { content: mail(1), attachments, meta: { wrapper: 'forward' } } })
const postage = { to: BOB, timestamp: new Date(T0).toISOString(), bits: 1 }
const auth = authFrame(alice, T0)
const { group, proof } = foundGroup(ALICE)
const groupKey = { kid: '0'.repeat(32), key: seedOf('group') }
const secret = conceal({ a: 1 }, seedOf('vault'))
const nostrKey = new NostrKey(seedOf('nostr'))
const profile = {
  name: 'a',
  x25519PublicKey: null,
  capabilities: ['x'],
  metadata: { a: [1] },
  endpoint: null,
}
const address = `/ip4/127.0.0.1/tcp/1/p2p/${alice.identity.peerId}`

const poll = pollScene({ voters: [bob, carol].map(idOf), rule: '2/3', closesInMs: 1000, quorum: 1 })
const ballots = [poll.vote(bob, 0), poll.vote(carol, 1)]
poll.settle()
const task = taskScene()
task.act(bob, 'claim', 1)
task.settle()
task.act(bob, 'submit', 1)
task.settle()

/** A stranger signs whatever it likes, so damage must get past the signature too. */
const resigned = (message) =>
  JSON.stringify(
    isJsonObject(message) ? { ...message, signature: signText(alice, messageText(message)) } : message,
  )

function survives(parse, input) {
  try {
    parse(input)
  } catch (error) {
    if (!(error instanceof RookeryError && THROWING.has(parse))) throw error
  }
}

const THROWING = new Set([parseIdentityFile, parseAddress, channelName, ownerFromPhrase])

describe.each([
  [
    'JSON',
    mutated,
    (sample) => sample,
    [
      ['an entry', entry, (value) => verifyEntry(value).valid],
      [
        'an encrypted message',
        hopped.message,
        (value) => verifyMessage(resigned(value), bob, 'devnet', Date.now()).valid,
      ],
      [
        'a wrapper',
        wrapper,
        (value) => isRefusal(parseMessage(JSON.stringify(value))) || unwrap(value.payload).length,
      ],
      [
        'a message to pass on',
        hopped.message,
        (value) => {
          const received = parseMessage(JSON.stringify(value))
          return !isRefusal(received) && withHop(received, bob, 'b', T0).message
        },
      ],
      [
        'an acknowledgement',
        [{ id: 'a', digest: 'b', refusal: { reason: 'busy', status: 503, message: 'no' } }],
        (answers) => {
          const received = parseMessage(acknowledge(answers, BOB, 'devnet', alice, T0).wire)
          return !isRefusal(received) && answersIn(received, bob).length
        },
      ],
      ['a card', card, (value) => verifyCard(value).valid && demandsOf(value)],
      ['an attestation', attestation, (value) => inspectAttestation(value, ALICE, T0).state === 'valid'],
      ['a record', record, (value) => parseRecord(JSON.stringify(value)) && isAuthentic(value)],
      ["a client's handshake", auth, (value) => new Greeter(bob).answer(value, false, T0).did],
      [
        "a server's handshake",
        new Greeter(bob).answer(auth, false, T0).reply,
        (value) => isJsonObject(value) && serverIn(value, auth),
      ],
      [
        "a stream's opening",
        JSON.parse(signControl('open', {}, { key: alice, network: 'devnet', peer: BOB }, T0).wire),
        (value) => verifyControl(resigned(value), { key: bob, network: 'devnet', peer: ALICE }).kind,
      ],
      [
        'an invitation',
        { group, proof, name: 'plans', mode: 'shared-key', version: 1, ticket: '0'.repeat(32) },
        (value) => invitationIn(value, ALICE),
      ],
      [
        'a roster',
        newRoster({ group, proof, name: 'plans', version: 1, members: [ALICE, BOB], removed: {} }, T0),
        (payload) => {
          const membership = new Membership(group, ALICE, bob)
          if (!checkJson({ payload })) membership.add(verified(alice, { type: 'group_roster', payload }))
          return membership.current
        },
      ],
      [
        "a group's message",
        sealForGroup(mail(0, { to: group }), groupKey, alice),
        (value) => isGroupMessage(JSON.parse(resigned(value)), ALICE, group, groupKey),
      ],
      ["a poll's opening", poll.opening.envelope.payload, (value) => parseOpening(value, 'mesh').title],
      ['a bundle', bundleOf(poll.state), (value) => verifyBundle(value).valid],
      ["a ballot's proof", proveBallot(tallyPoll(poll.state), idOf(bob)), verifyProof],
      ["a hub's record", ballots[0], (value) => new HubRecord('poll').add(value) === undefined],
      [
        "a task's opening",
        task.opening.envelope.payload,
        (payload) =>
          !checkJson({ payload }) && openTask(bareEntry(verified(alice, { type: 'task', payload }))).terms,
      ],
      [
        'a profile',
        signProof({ hub: 'http://localhost', expectedRevision: 0, profile }, alice, T0),
        verifiedProof,
      ],
      [
        'a Nostr event',
        nostrKey.sign(carrying(entry), T0),
        (value) => eventSchema.safeParse(value).success && entryIn(value).identity,
      ],
      ["a vault's post", secret.payload, (payload) => reveal({ ...secret, payload }, seedOf('vault'))],
      [
        'a hook',
        {
          url: 'http://localhost/',
          channels: ['a'],
          secret: 's'.repeat(32),
          types: ['b'],
          coalesceSeconds: 5,
        },
        (value) => hookSpecSchema.safeParse(value).success,
      ],
      [
        'an identity file',
        { privateKeyHex: `302e020100300506032b657004220420${'1'.repeat(64)}` },
        parseIdentityFile,
      ],
    ],
  ],
  [
    'bytes',
    damaged,
    (sample) => Buffer.from(JSON.stringify(sample)),
    [
      ['a gossip message', entry, (bytes) => unpackGossip('stock', bytes)[0].identity],
      ['a gossip batch', [entry, entry], (bytes) => unpackGossip('batch', bytes)[1]?.identity],
      ['exact JSON', { a: [1e15, '\\"'] }, (bytes) => parseExactJson(bytes).value],
      ['strict JSON', { a: [{ 'b"': '\\' }, ':'] }, (bytes) => parseStrictJson(String(bytes)).value],
    ],
  ],
  [
    'text',
    (sample) => spliced(sample).map(String),
    (sample) => sample,
    [
      ['a DID', ALICE, keyOfDid],
      ['a peer id', alice.identity.peerId, identityIn],
      ['a stamp', mintStamp(postage, 'salt'), (text) => checkStamp(text, postage) === undefined],
      ["a file's URL", urlOf({ holder: ALICE, shareId: 'a' }), referenceIn],
      ["an owner's multiaddr", `${address}/p2p-circuit/p2p/${bob.identity.peerId}`, parseAddress],
      ["a peer's multiaddr", address, (text) => dialableText(text, alice.identity.peerId)],
      ['an endpoint', '[::1]:80', endpointOf],
      ["a channel's name", '#General', channelName],
      ['a display name', 'Ann 0', displayName],
      ['a phrase', PHRASE, ownerFromPhrase],
    ],
  ],
])('damaged %s', (_, damage, intact, parsers) => {
  it.each(parsers)('never breaks the parser of %s', (_, sample, parse) => {
    expect(parse(intact(sample))).toBeTruthy()
    fc.assert(
      fc.property(damage(sample), (input) => survives(parse, input)),
      { seed, numRuns: runs(60) },
    )
  })
})

it.each([
  ['poll', poll, (state) => tallyPoll(state).tally],
  ['task', task, taskOf],
])('works out the same %s in either order, whatever its parties sign', (_, scene, stateOf) => {
  const forgery = fc.constantFrom(...scene.entries).chain(({ envelope }) =>
    mutated(envelope.payload)
      .filter((payload) => !checkJson({ payload }))
      .map((payload) => {
        const author = [alice, bob, carol].find((key) => idOf(key) === envelope.sender)
        return bareEntry(verified(author, { id: 'forged', type: envelope.type, payload }))
      }),
  )
  const [tag] = tagsOf(scene.entries[0].envelope)
  fc.assert(
    fc.property(forgery, (forged) => {
      const entries = [...scene.entries, ...(tagsOf(forged.envelope).includes(tag) ? [forged] : [])]
      const state = scene.replay(entries)
      expect(stateOf(scene.replay(entries.toReversed()))).toEqual(stateOf(state))
      new Ledger(state).next(T0)
    }),
    { seed, numRuns: runs(100) },
  )
})

// A hub asks this of every poll that it is sent. With a pattern that backtracks, it would not end.
it("tidies a hub's name that is a long run of slashes", () => {
  const name = `${'/'.repeat(4_000_000)}x`
  expect(normalisedHub(`${name}//`)).toHaveLength(name.length)
})

const cutsOf = (bytes, cuts) =>
  [0, ...cuts.toSorted((a, b) => a - b)].map((start, index, all) => bytes.subarray(start, all[index + 1]))

it('splits lines alike however they arrive, and drops those that are too long', async () => {
  const lines = fc.array(fc.stringMatching(/^[a-z]{0,12}$/))
  await fc.assert(
    fc.asyncProperty(lines, fc.array(fc.nat(80)), async (lines, cuts) => {
      const found = []
      const bytes = Buffer.from(lines.map((line) => `${line}\n`).join(''))
      for await (const some of splitLines(cutsOf(bytes, cuts), 8)) found.push(...some)
      expect(found.map((line) => line && String(line))).toEqual(
        lines.map((line) => (line.length > 8 ? null : line)),
      )
    }),
    { seed, numRuns: runs(100) },
  )
})

it('follows frames alike however they arrive', () => {
  const frame = fc.uint8Array({ maxLength: 300, size: 'max' }).map(framed)
  fc.assert(
    fc.property(fc.array(frame), frame, fc.nat(), fc.array(fc.nat(2000)), (whole, last, cut, cuts) => {
      const follower = new FrameFollower()
      const start = last.subarray(0, cut % last.length)
      for (const chunk of cutsOf(Buffer.concat([...whole, start]), cuts)) follower.follow(chunk)
      expect(follower).toMatchObject({ partial: start.length, isBroken: false })
    }),
    { seed, numRuns: runs(100) },
  )
})
