import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { Writer } from '../../../dist/features/team/record/writer.js'
import { verifyBundle } from '../../../dist/protocol/index.js'
import { codeOf, inTurn, lower } from '../../support/limits.js'
import { decide, patiently, sameFinalTally, titlesOf } from '../../support/polls.js'
import { eventually, sleep, startNode } from '../../support/simulated.js'
import { addMember, agree, startTeam } from '../../support/teams.js'

describe('the seal', () => {
  it('gives one bundle after a restart, a snapshot, a change of seats and a recovery', async () => {
    lower({ snapshotIntervalBytes: 3000, recentBlockBytes: 3000 })
    const members = await startTeam(['a', 'b', 'c'])
    const [a, b, c] = members
    const pollId = await decide(a, members)
    const bundle = await a.polls.export(pollId)
    const open = await decide(a, [a, b], { voters: ['a', 'b', 'c'] })
    const d = await addMember(a, 'd', { committee: true })
    await a.team.remove('c')
    await eventually(async () => (await d.team.show()).committee).toContain('d')
    expect(await d.polls.export(pollId.slice(0, 8))).toEqual(bundle)
    expect(verifyBundle(await d.polls.export(open))).toMatchObject({ valid: true, counts: [2, 0] })

    const across = await decide(d, [d], { voters: ['b', 'd'] })
    for (const member of [a, b, c]) member.machine.kill()
    await d.team.recover(members.recoveryFile, { yes: true })
    await d.close()
    const back = await startNode({ home: d.home })
    const e = await addMember(back, 'e')
    await back.team.remove('b')
    expect(await e.polls.export(pollId)).toEqual(bundle)
    await e.polls.tally(across, patiently)
    const recovered = await e.polls.export(across)
    expect([verifyBundle(recovered).valid, recovered.seal.proof.headers[0].epoch]).toEqual([true, 1])
    await agree([back, e])
  })

  it('is stated again if a recovery comes before its proof', async () => {
    const members = await startTeam(['a', 'b'])
    const { write } = Writer.prototype
    const spy = vi.spyOn(Writer.prototype, 'write').mockImplementation(function (operation, patience) {
      return operation.op === 'sealPoll'
        ? Promise.reject(new Error('lost'))
        : write.call(this, operation, patience)
    })
    onTestFinished(() => spy.mockRestore())
    const [a, b] = members
    const pollId = await decide(a, members)
    await sleep(3000)
    expect(await b.polls.tally(pollId)).toMatchObject({ status: 'closed', final: false })
    a.machine.kill()
    spy.mockRestore()
    await b.team.recover(members.recoveryFile, { yes: true })
    expect(verifyBundle(await b.polls.export(pollId))).toMatchObject({ valid: true, final: true })
  })
})

describe('the bounds', () => {
  it("count a poll against its creator's share until it is sealed", async () => {
    const [a, b] = await startTeam(['a', 'b'])
    const first = await decide(a, [], { creatorClose: true })
    lower({ openPollsPerMember: 1 })
    await expect(decide(a, [])).rejects.toThrow('openPollsPerMember')
    lower({ openPollsPerMember: 10, memberStateBytes: 2000 })
    await expect(decide(a, [])).rejects.toThrow('memberStateBytes')
    await decide(b, [])
    lower({ memberStateBytes: 2500 })
    await a.polls.close(first)
    expect(await codeOf(decide(a, []))).toBe('taken')
  })

  it('drop a sealed poll after its time, or sooner if too many are kept', async () => {
    lower({ sealedPollMs: 60_000, snapshotIntervalBytes: 3000 })
    const members = await startTeam(['a', 'b'])
    const [a, b] = members
    const slow = await decide(a, [a], { title: 'slow' })
    const ids = await inTurn(['one', 'two', 'three'], (title) => decide(a, members, { title }))
    await b.polls.vote(slow, 'yes')
    await sameFinalTally(members, slow)
    expect(await titlesOf(b, { limit: 2 })).toEqual(['three', 'two'])
    lower({ sealedPollBytes: 10_000 })
    await decide(a, [], { title: 'open' })
    expect(await titlesOf(a)).toEqual(['open', 'three', 'slow'])
    await sleep(61_000)
    expect(await titlesOf(b)).toEqual(['open'])
    expect(await codeOf(b.polls.tally(ids[2]))).toBe('not_found')
    await agree([a, b, await addMember(a, 'c')])
  })
})
