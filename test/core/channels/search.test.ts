// Searching among large posts.
import { expect, it, onTestFinished, vi } from 'vitest'
import { searchPage, searchPages } from '../../../dist/core/channels/library.js'
import { allOf } from '../../../dist/core/library/following.js'
import { LIMITS } from '../../../dist/protocol/limits.js'
import { WordIndex } from '../../../dist/store/word-index.js'
import { range } from '../../support/fixtures.js'
import { inTurn } from '../../support/limits.js'
import { sleep, startNode } from '../../support/simulated.js'

const seqsOf = (entries) => entries.map(({ storedSeq }) => storedSeq)

async function startWithLargePosts(count) {
  const node = await startNode({ join: ['general'] })
  await inTurn(range(count), () => node.channels.post('general', `needle${' '.repeat(250_000)}`))
  return node
}

it.each([false, true])('indexes a few large posts before any search (restarted: %s)', async (restarts) => {
  let node = await startWithLargePosts(5)
  if (restarts) node = await node.close().then(() => startNode({ home: node.home }))
  await sleep(10_000)
  const advance = vi.spyOn(WordIndex.prototype, 'advance')
  onTestFinished(() => advance.mockRestore())
  expect(await node.channels.search('needle')).toHaveLength(5)
  expect(advance).not.toHaveBeenCalled()
})

it('gives a program all that it asks for, in answers of bounded size', async () => {
  const node = await startWithLargePosts(20)
  const { link } = node.machine
  const all = range(20).map((index) => 20 - index)
  expect(seqsOf(await node.channels.search('needle', { limit: 1000 }))).toEqual(all)
  const sizes = []
  for await (const page of searchPages(link, 'needle')) sizes.push(JSON.stringify(page).length)
  expect(sizes).toHaveLength(2)
  expect(sizes[0]).toBeLessThan(LIMITS.pageBytes + LIMITS.envelopeBytes)
  expect((await searchPage(link, { text: 'needle' })).hasMore).toBe(true)

  const older = { call: (name, input) => link.call(name === 'channels.search' ? name : 'unknown', input) }
  expect(seqsOf(await allOf(searchPages(older, 'needle')))).toEqual(all)
  for (const each of [link, older]) {
    const { entries, hasMore } = await searchPage(each, { text: 'needle' }, 18)
    expect([seqsOf(entries), hasMore]).toEqual([[2, 1], false])
  }
})
