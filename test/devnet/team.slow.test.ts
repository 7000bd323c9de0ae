import { expect, it } from 'vitest'
import { scratch } from '../support/fixtures.js'
import { startDevnet } from '../support/nodes.js'

const SEATS = ['node-0', 'node-1', 'node-2']

it('makes a team that is seated when it starts, keeps a node that restarts, and takes in one that is added', async () => {
  const dir = scratch()
  const first = await startDevnet({ size: 3, dir, team: 'Lab', join: ['general'] })
  for (const [index, node] of first.nodes.entries())
    expect(await node.team.show()).toMatchObject({ name: 'lab', handle: `node-${index}`, committee: SEATS })
  await first.node(1).kv.put('answer', 42)
  const restarted = await first.restart(2)
  expect(await restarted.kv.get('answer')).toMatchObject({ value: 42, by: 'node-1' })
  await first.close()

  await expect(startDevnet({ size: 1, dir })).rejects.toMatchObject({ code: 'no_quorum' })
  const second = await startDevnet({ size: 4, dir, join: ['general'] })
  expect(await second.node(3).team.show()).toMatchObject({ handle: 'node-3', committee: SEATS })
  expect(await second.node(3).kv.get('answer')).toMatchObject({ value: 42 })
  await second.node(3).channels.post('general', 'hello')
  await second.converged('general')
})

it('refuses more nodes than a team can have, before it starts any', async () => {
  await expect(startDevnet({ size: 151, team: true })).rejects.toMatchObject({ code: 'invalid_input' })
})
