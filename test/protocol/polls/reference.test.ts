import { expect, it } from 'vitest'
import { BallotBox } from '../../../src/protocol/polls/ballot-box.js'
import { isAbout, judge } from '../../../src/protocol/polls/count.js'
import { objectionTo } from '../../../src/protocol/polls/gate.js'
import { HubRecord } from '../../../src/protocol/polls/hub-record.js'
import { cleanText, normalisedHub, parseBallot, parseOpening } from '../../../src/protocol/polls/payloads.js'
import { auditManifest, proveBallot, verifyProof } from '../../../src/protocol/polls/proof.js'
import { describeVectors } from '../../support/vectors.js'

describeVectors('swarmrelay/polls.json', (vectors) => {
  const agentOf = ({ sender }) => vectors.agents.find(({ agentId }) => agentId === sender)
  const errorOf = (result) => (typeof result === 'string' ? result : undefined)

  it('normalises text and hubs', () => {
    for (const { input, output } of vectors.normalizeText) expect(cleanText(input)).toBe(output)
    for (const { input, output } of vectors.normalizeHub) expect(normalisedHub(input)).toBe(output)
  })

  it.each(vectors.validateOpen)('judges the opening $name', ({ payload, error }) => {
    expect(errorOf(parseOpening(payload, 'hub'))).toBe(error)
  })

  it.each(vectors.validateVote)('judges the ballot $name', ({ payload, error }) => {
    expect(errorOf(parseBallot(payload))).toBe(error)
  })

  it.each(vectors.scenarios)('tallies $name', ({ poll, record, results }) => {
    const hubRecord = new HubRecord(poll.id)
    for (const envelope of [poll, ...record]) {
      const { registeredAt, publicKey } = agentOf(envelope)
      expect(
        hubRecord.add({ envelope, registeredAt, senderPublicKey: registeredAt && publicKey }),
      ).toBeUndefined()
    }
    for (const { atSeq, now, error, tally: expected, audit, proofs } of results) {
      const count = () => hubRecord.tally({ atSeq: atSeq ?? undefined, now: now ?? undefined })
      if (error) {
        expect(count).toThrow(expect.objectContaining({ message: error }))
        continue
      }
      const counted = count()
      const { final, order, advisory, pending, refused, faults, equivocations, ...tally } = counted.tally
      expect(tally).toStrictEqual(expected)
      expect(auditManifest(counted.tally)).toStrictEqual(audit)
      for (const expectedProof of proofs) {
        const proof = proveBallot(counted, expectedProof.ballotId)
        expect(proof).toMatchObject(expectedProof)
        expect(verifyProof(proof)).toBe(proof.state === 'counted')
      }
    }
  })

  it.each(vectors.ingest)('keeps the gate for $name', ({ hub, now, record, envelope, refusal, error }) => {
    const poll = record.find((stored) => isAbout(stored, envelope))
    const box = poll && new BallotBox({ envelope: poll, opening: poll.payload, hasRegistry: true })
    for (const stored of poll ? record.filter((other) => isAbout(poll, other)) : []) {
      if (stored.type === 'poll') box.closure = { by: 'creator', atSeq: stored.storedSeq }
      else judge(box, { envelope: stored, storedSeq: stored.storedSeq, ...agentOf(stored) })
    }
    const isPastDeadline = now > poll?.payload.closes.at
    const objection = objectionTo(envelope, {
      hub: normalisedHub(hub),
      box,
      isPastDeadline,
      ...agentOf(envelope),
    })
    expect(objection).toEqual(refusal ? { reason: refusal, detail: error } : undefined)
  })
})
