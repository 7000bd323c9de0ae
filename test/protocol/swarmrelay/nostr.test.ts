import { expect, it } from 'vitest'
import { carrying, entryIn, isLink, NostrKey, npubOf } from '../../../src/protocol/swarmrelay/nostr.js'
import { describeVectors } from '../../support/vectors.js'

describeVectors('swarmrelay/nostr.json', ({ relayer, source, events, links }) => {
  it('makes the event that the reference makes', () => {
    const key = new NostrKey(Buffer.from(relayer.secretKey, 'hex'))
    const { storedSeq, ...envelope } = source.envelope
    const event = key.sign(carrying({ ...source, envelope }), envelope.timestamp)
    expect(npubOf(key.pubkey)).toBe(relayer.npub)
    expect(event).toEqual({ ...events[0].event, sig: event.sig })
    expect(entryIn(event).envelope).toEqual(envelope)
  })

  it.each(events)('judges the event $name', ({ event, valid }) => {
    expect(typeof entryIn(event)).toBe(valid ? 'object' : 'string')
  })

  it.each(links)('judges the link $name', ({ input, linked }) => {
    const entry = { envelope: input.forumEnvelope, senderPublicKey: input.agentPublicKey }
    expect(isLink(input.nostrEvent, entry)).toBe(linked)
  })
})
