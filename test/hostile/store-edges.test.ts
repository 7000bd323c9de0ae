// The limits of the store, and of what reads it. Those that are costly to reach are lowered.
import { lpStream } from '@libp2p/utils'
import { expect, it, onTestFinished, vi } from 'vitest'
import { Store as BuiltStore } from '../../dist/store/store.js'
import { StockRelay } from '../../src/core/channels/stock-relay.js'
import { Threads } from '../../src/core/channels/thread.js'
import { LedgerStates } from '../../src/features/ledger/states.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { EVERYTHING } from '../../src/protocol/reconcile/keys.js'
import { Store } from '../../src/store/store.js'
import { payloadsOf, range, scratch, verified } from '../support/fixtures.js'
import { alice, bob, carol, pollScene, T0 } from '../support/ledger.js'
import { atAndPast, codeOf, inTurn, lower } from '../support/limits.js'
import { startNode, startStockPeer } from '../support/nodes.js'
import { SYNC, startStranger } from './stranger.js'

/** Entries of one size, up to nine. */
const entriesOf = (count) =>
  range(count).map((sequence) => verified(alice, { sequence, payload: 'x'.repeat(10_000) }))
const BYTES = entriesOf(1)[0].wire.length

async function open() {
  const store = await Store.open(scratch())
  onTestFinished(() => store.close())
  const { log, saved } = store.setJoined('general', true)
  await saved
  return { store, log }
}

it('flushes so much at once, lets so much wait, and reads so much as a page', async () => {
  const { store, log } = await open()
  const [first, ...entries] = entriesOf(6)
  const append = async (entry) => log.append([entry])
  const appending = append(first)
  const cost = store.unflushedBytes
  await appending

  lower({ commitBytes: 2 * cost, unflushedBytes: 3 * cost, pageBytes: 1.5 * BYTES })
  const flushes = []
  log.onGrowth(({ length }) => flushes.push(length))
  const codes = await Promise.all(entries.slice(0, 4).map((entry) => codeOf(append(entry))))
  expect([codes, flushes]).toEqual([
    ['taken', 'taken', 'taken', 'busy'],
    [2, 1],
  ])
  expect(await codeOf(append(entries[3]))).toBe('taken')
  const pageAfter = async (after) => (await log.rows(after)).map(({ storedSeq }) => storedSeq)
  expect(await inTurn([0, 2, 4], pageAfter)).toEqual([[1, 2], [3, 4], [5]])
})

it('counts so many posts of a thread, and says that there may be more', async () => {
  lower({ threadPosts: 40 })
  const { log } = await open()
  await log.append([verified(alice, { id: 'root' })])
  const reply = () => verified(bob, { payload: { inReplyTo: 'root' } })
  await log.append(range(38).map(reply))
  const counted = async () => {
    const { total, isComplete } = await new Threads({ honoured() {} }, log).page(1, undefined, 10)
    return [total, isComplete]
  }
  expect(await counted()).toEqual([39, true])
  await log.append([reply(), reply()])
  expect(await counted()).toEqual([40, false])
})

it('queues so many entries for stock peers, and warns that they miss the next', async () => {
  lower({ stockRelayQueue: 2 })
  const { log } = await open()
  const entries = entriesOf(4)
  await log.append(entries)
  const [sent, warn] = [[], vi.fn()]
  const relay = new StockRelay(log, async (wire) => sent.push(wire), warn)
  // The first leaves the queue at once.
  for (const storedSeq of [1, 2, 3, 4]) relay.add([storedSeq])
  await expect.poll(() => relay.isIdle).toBe(true)
  expect(sent).toEqual(entries.slice(0, 3).map(({ wire }) => wire))
  expect(warn).toHaveBeenCalledOnce()
})

it('keeps so much of polls in memory, and reads the least recently used again', async () => {
  const { store, log } = await open()
  const openings = ['a', 'b', 'c'].map((title) => {
    const { envelope } = pollScene({ title }).opening
    return verified(alice, envelope)
  })
  await log.append(openings)
  lower({ cachedLedgerBytes: 2 * openings[0].wire.length })
  const states = new LedgerStates(store, alice.identity.publicKey)
  const get = async (index) => (await states.get(log, { kind: 'poll', id: openings[index].envelope.id }))[0]
  const [a, b, aAgain, , aKept, bRead] = await inTurn([0, 1, 0, 2, 0, 1], get)
  expect([aAgain === a, aKept === a, bRead === b]).toEqual([true, true, false])
  expect(bRead.terms.id).toBe(b.terms.id)
})

it('refuses the entry past those of a record', () => {
  lower({ recordLength: 2 })
  const scene = pollScene()
  const answers = [alice, bob, carol].map((key) => {
    const ballot = scene.vote(key, 0)
    scene.settle(T0)
    return scene.answerTo(ballot)
  })
  expect(answers).toEqual(['accepted', 'accepted', 'record_full'])
})

it("sends so much in one answer of a sync, and has so many agents in a channel's lists", async () => {
  const node = await startNode({ join: ['general'] })
  await node.channels.import(entriesOf(2).map(({ wire }) => JSON.parse(wire)))
  const frames = lpStream(await (await startStranger(node)).open(SYNC))
  const ask = async (request) => {
    await frames.write(Buffer.from(JSON.stringify(request)))
    return JSON.parse(Buffer.from((await frames.read()).subarray()))
  }
  await ask({ channel: 'general', digest: '1'.repeat(32), returning: true })
  const answerWithin = async (syncBatchBytes) => {
    lower({ syncBatchBytes })
    const { entries, resume } = await ask({ fetch: [{ ...EVERYTHING, have: [] }] })
    return [entries.length, resume !== null]
  }
  expect(await inTurn([2 * BYTES, 2 * BYTES - 1], answerWithin)).toEqual([
    [2, false],
    [1, true],
  ])

  const agentOf = (index) => `agent_${String(index).padStart(16, '0')}`
  const allow = (n) => codeOf(node.channels.join('closed', { allow: range(n).map(agentOf) }))
  expect(await atAndPast(LIMITS.allowedAuthors, allow)).toEqual(['taken', 'invalid_input'])
  lower({ blockedAgents: 2 })
  const block = (index) => codeOf(node.channels.block(agentOf(index)))
  expect(await inTurn([1, 2, 3, 1], block)).toEqual(['taken', 'taken', 'limit_exceeded', 'taken'])
})

it('drops gossip while too much waits for the disk', async () => {
  const node = await startNode({ join: ['general'] })
  const waiting = vi.spyOn(BuiltStore.prototype, 'unflushedBytes', 'get')
  onTestFinished(() => waiting.mockRestore())
  const peer = await startStockPeer(node)
  for (const excess of [1, 0]) {
    waiting.mockClear().mockReturnValue(LIMITS.unflushedGossipBytes + excess)
    await peer.publish(verified(alice, { payload: { excess } }).wire)
    await expect.poll(() => waiting).toHaveBeenCalled()
  }
  await expect.poll(async () => payloadsOf(await node.channels.read('general'))).toEqual([{ excess: 0 }])
})
