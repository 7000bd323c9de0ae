import { createDecipheriv } from 'node:crypto'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { newMessage } from '../../../src/protocol/alf/message.js'
import { foundGroup, invitationIn } from '../../../src/protocol/groups/invitation.js'
import { Membership } from '../../../src/protocol/groups/membership.js'
import { isGroupMessage, sealForGroup } from '../../../src/protocol/groups/message.js'
import { keyIn, newRoster } from '../../../src/protocol/groups/roster.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { keyOf, range, verified } from '../../support/fixtures.js'

const [owner, bob, carol, eve] = ['owner', 'bob', 'carol', 'eve'].map(keyOf)
const did = (key) => key.identity.did
const { group, proof } = foundGroup(did(owner))
const hash = (digit) => String(digit).repeat(64)

const rosterOf = (version, members, removed = {}) =>
  newRoster({ group, proof, name: 'plans', version, members: members.map(did), removed }, 0)
const paper = (payload, signer = owner) => verified(signer, { type: 'group_roster', payload })

function membershipOf(entries, reader = bob) {
  const membership = new Membership(group, did(owner), reader)
  for (const entry of entries) membership.add(entry)
  return membership
}

it('comes to the same members and the same verdicts, in whatever order the rosters and lists arrive', () => {
  const kept = verified(owner, { type: 'group_kept', payload: { entries: [hash(1)] } })
  const papers = [
    paper(rosterOf(1, [owner])),
    paper(rosterOf(2, [owner, bob, carol])),
    kept,
    paper(rosterOf(3, [owner, bob], { [did(carol)]: [kept.identity] })),
    paper(rosterOf(4, [owner, bob, carol])),
    paper(rosterOf(5, [owner, eve]), eve),
    paper(rosterOf(5, [owner, bob, eve]), bob),
    paper({ ...rosterOf(5, [owner, eve]), group: did(eve) }),
  ]
  const anyOrder = fc.shuffledSubarray(papers, { minLength: papers.length })
  fc.assert(
    fc.property(anyOrder, (entries) => {
      const membership = membershipOf([...entries, ...entries])
      expect(membership.current).toMatchObject({ version: 4, members: new Set([owner, bob, carol].map(did)) })
      const isValid = (key, version, digit) =>
        membership.isValid({ from: did(key), version, identity: hash(digit) })
      expect([isValid(carol, 2, 1), isValid(carol, 2, 2), isValid(carol, 4, 2), isValid(bob, 2, 2)]).toEqual([
        true,
        false,
        true,
        true,
      ])
      expect(membership.isBehind).toBe(false)
    }),
    { seed: 1, numRuns: 40 },
  )
})

it('holds a roster back until the one before it and its lists are here', () => {
  const kept = verified(owner, { type: 'group_kept', payload: { entries: [hash(1)] } })
  const membership = membershipOf([paper(rosterOf(1, [owner, bob, carol]))])
  expect(membership.add(paper(rosterOf(3, [owner, bob], { [did(carol)]: [kept.identity] })))).toEqual([])
  expect(membership.add(paper(rosterOf(2, [owner, bob, carol])))).toMatchObject([{ version: 2 }])
  expect(membership.isBehind).toBe(true)
  expect(membership.add(kept)).toMatchObject([{ version: 3 }])
})

it('picks the same of two rosters with one version', () => {
  const [first, ...twins] = [
    rosterOf(1, [owner]),
    rosterOf(2, [owner, bob]),
    rosterOf(2, [owner, carol]),
  ].map((each) => paper(each))
  expect(membershipOf([first, ...twins]).current).toEqual(
    membershipOf([first, ...twins.toReversed()]).current,
  )
})

it('wraps a new key for members alone', () => {
  const [first, second] = [rosterOf(1, [owner, bob]), rosterOf(2, [owner, bob])]
  expect(keyIn(first, bob)).toEqual(keyIn(first, owner))
  expect(keyIn(second, bob).key).not.toEqual(keyIn(first, bob).key)
  expect(keyIn(first, eve)).toBeUndefined()
  expect(keyIn({ ...first, members: { [did(eve)]: first.members[did(bob)] } }, eve)).toBeUndefined()
})

it('fits the largest roster into one envelope', () => {
  const members = range(LIMITS.groupMembers).map((index) => keyOf(`member ${index}`))
  const lists = range((LIMITS.groupKeptMessages / LIMITS.containerEntries + 1) | 0).map(() => hash(1))
  const roster = rosterOf(LIMITS.groupRosters, members, { [did(eve)]: lists })
  expect(paper(roster).wire.length).toBeLessThan(LIMITS.envelopeBytes)
})

it("encrypts as ALF's shared-key mode does, and lets no member pass off another's ciphertext", () => {
  const groupKey = keyIn(rosterOf(1, [owner, bob, carol]), bob)
  const header = { network: 'devnet', id: 'm'.repeat(20), from: did(bob), to: group, meta: {} }
  const message = sealForGroup(newMessage(header, { content: 'hello' }, 0), groupKey, bob)
  const { kid, key } = groupKey
  expect(message.payload).toMatchObject({
    content_type: 'application/x-alf-group-encrypted',
    meta: { enc: { v: 1, alg: 'group-aes256gcm', kid } },
  })
  const sealed = Buffer.from(message.payload.content, 'base64')
  const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(0, 12))
    .setAAD(Buffer.from(`{"from":"${did(bob)}","id":"${header.id}","kid":"${kid}","to":"${group}"}`))
    .setAuthTag(sealed.subarray(-16))
  const plain = JSON.parse(Buffer.concat([decipher.update(sealed.subarray(12, -16)), decipher.final()]))
  expect(plain).toMatchObject({ content: 'hello', signature: expect.stringMatching(/^ed25519:/) })

  expect(isGroupMessage(message, did(bob), group, groupKey)).toBe(true)
  expect(isGroupMessage(message, did(carol), group, groupKey)).toBe(false)
  expect(isGroupMessage(message, did(bob), did(eve), groupKey)).toBe(false)
  const forged = sealForGroup(newMessage(header, { content: 'hello' }, 0), groupKey, carol)
  expect(isGroupMessage(forged, did(bob), group, groupKey)).toBe(false)
})

it("takes an invitation only from the group's owner", () => {
  const invitation = { group, proof, name: 'plans', mode: 'shared-key', version: 1, ticket: '0'.repeat(32) }
  expect(invitationIn(invitation, did(owner))).toEqual(invitation)
  expect(invitationIn(invitation, did(eve))).toBeUndefined()
  expect(invitationIn({ ...invitation, mode: 'trusted-relay' }, did(owner))).toBeUndefined()
})
