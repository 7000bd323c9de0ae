import { cpSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { scratch } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'
import { contentsOf, teamContentsOf } from './contents.js'

const HOMES = join(import.meta.dirname, 'homes')

const samples = (pattern) => readdirSync(HOMES).filter((name) => pattern.test(name))

function copyOf(sample) {
  const home = scratch()
  cpSync(join(HOMES, sample, 'home'), home, { recursive: true })
  return { home, contents: JSON.parse(readFileSync(join(HOMES, sample, 'contents.json'), 'utf8')) }
}

it.each(samples(/^\d+$/))('opens a home of format %s whole, and goes on from it', async (format) => {
  const { home, contents } = copyOf(format)
  const node = await startNode({ home })
  expect(await contentsOf(node)).toMatchObject(contents)
  expect(readFileSync(join(home, 'store/FORMAT'), 'utf8')).toBe('2\n')
  // Format 1 filed this post under "gruße".
  expect(await node.channels.search('GRÜSSE')).toHaveLength(1)

  const last = contents.channels.find(({ name }) => name === 'general').entries.at(-1)
  expect(await node.channels.post('general', 'next')).toMatchObject({
    storedSeq: last.storedSeq + 1,
    envelope: { sequence: last.envelope.sequence + 1 },
  })
})

it.each(samples(/-team$/))(
  'replays the record in the home %s to the same state, and goes on from it',
  async (sample) => {
    const { home, contents } = copyOf(sample)
    const node = await startNode({ home, onWarning: () => {} })
    expect(await teamContentsOf(node)).toMatchObject(contents)
    expect((await node.team.export(join(home, 'record.jsonl'))).from).toBeGreaterThan(0)

    // A copy has given up its seat.
    await node.team.recover(join(home, 'recovery.json'), { yes: true })
    expect(await node.tasks.next('early')).toMatchObject({ title: 'Test' })
  },
)
