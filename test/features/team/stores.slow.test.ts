// A seat belongs to a key and a store. These run on real disks, where a copy can be told from its original.
import { execFileSync } from 'node:child_process'
import { cpSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { Rookery } from '../../../dist/index.js'
import { cliOn } from '../../support/cli.js'
import { scratch } from '../../support/fixtures.js'
import { startDevnet, startNode } from '../../support/nodes.js'

const COST = /holds a seat in the team devnet.*seated anew if a majority of the 3 seats/
const newHome = () => join(scratch(), 'home')

const WAYS = {
  async restored(node) {
    const [{ folder }, home] = [await node.backup(scratch()), newHome()]
    await node.close()
    expect((await cliOn(home).json('restore', folder)).err).toMatchObject([
      { warning: { message: expect.stringMatching(COST) } },
    ])
    return home
  },
  async copied(node) {
    const home = newHome()
    await node.close()
    cpSync(node.home, home, { recursive: true, preserveTimestamps: true })
    return home
  },
  async repaired(node) {
    await node.close()
    rmSync(join(node.home, 'store/CURRENT'))
    return node.home
  },
}

async function startSeats() {
  const network = await startDevnet({ size: 3, team: true })
  await network.node(0).kv.put('before', 1)
  return network
}

it.each(Object.keys(WAYS))('has a %s store stand by, until the other seats seat it anew', async (way) => {
  const network = await startSeats()
  const home = await WAYS[way](network.node(2))
  // With node 1 away, a write needs the seat of node 2.
  await network.stop(1)
  if (way === 'repaired') {
    const warnings = []
    await Rookery.repair({ home, onWarning: (message) => warnings.push(message) })
    expect(warnings[0]).toMatch(COST)
  }
  const node = await startNode({ home })
  const lead = network.node(0)
  await expect.poll(async () => (await lead.agents.list({ online: true })).length).toBe(2)
  await expect(lead.kv.put('during', 2, { timeoutMs: 1000 })).rejects.toThrow(
    /node-2 \(which has lost its store\)/,
  )

  await network.restart(1)
  await expect
    .poll(() => node.team.show(), { timeout: 30_000 })
    .toMatchObject({ survives: 1, committee: { length: 3 } })
  await network.stop(1)
  await node.kv.put('after', 3, { timeoutMs: 30_000 })
  expect(await node.kv.get('before')).toMatchObject({ value: 1 })
})

it('keeps the seat of a home after chmod and mv', async () => {
  const network = await startSeats()
  const home = newHome()
  await network.stop(2)
  await network.stop(1)
  execFileSync('chmod', ['-R', 'u+x', network.node(2).home])
  renameSync(network.node(2).home, home)
  const node = await startNode({ home })
  expect(await node.kv.put('after', 2, { timeoutMs: 30_000 })).toMatchObject({ by: 'node-2' })
})

it('says first that restoring the only seat ends the quorum, and says nothing for a home with no seat', async () => {
  const { nodes } = await startDevnet({ size: 2, team: 'pair' })
  const warningsOf = async (node) => {
    const [{ folder }, warnings] = [await node.backup(scratch()), []]
    await Rookery.restore(folder, { home: scratch(), onWarning: (message) => warnings.push(message) })
    return warnings
  }
  expect(await warningsOf(nodes[0])).toEqual([expect.stringMatching(/team pair.*then has no quorum/)])
  expect(await warningsOf(nodes[1])).toEqual([])
})
