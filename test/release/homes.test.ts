import { cpSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { scratch } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'
import { contentsOf } from './contents.js'

const HOMES = join(import.meta.dirname, 'homes')

it.each(readdirSync(HOMES))('opens a home of format %s whole, and goes on from it', async (format) => {
  const home = scratch()
  cpSync(join(HOMES, format, 'home'), home, { recursive: true })
  const contents = JSON.parse(readFileSync(join(HOMES, format, 'contents.json'), 'utf8'))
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
