import { expect, it } from 'vitest'
import { range } from '../support/fixtures.js'
import { startDevnet } from '../support/nodes.js'

it('keeps every acknowledged post through kill -9, with no hole and no reused sequence', async () => {
  const network = await startDevnet({ size: 2, join: ['general'], processes: true })
  const acknowledged = []

  for (const killAfter of [150, 900, 2000]) {
    const { channels } = network.node(0)
    let left = killAfter
    const writer = async () => {
      for (let round = 0; round < 1000; round++) {
        acknowledged.push(await channels.post('general', 'x'.repeat(500)))
        if (--left === 0) await network.kill(0)
      }
    }
    const endings = await Promise.allSettled(range(64).map(writer))
    expect(new Set(endings.map(({ reason }) => reason?.code))).toEqual(new Set(['not_running']))

    const stored = await (await network.restart(0)).channels.read('general', { after: 0 })
    expect(stored.map(({ storedSeq, envelope }) => [storedSeq, envelope.sequence])).toEqual(
      stored.map((_, index) => [index + 1, index]),
    )
    expect(acknowledged.map(({ storedSeq }) => stored[storedSeq - 1])).toEqual(acknowledged)
  }

  // The peer heard whatever was gossiped, so a sequence that was sent and then given out again shows there.
  await network.converged('general')
  expect(await network.node(1).channels.audit('general')).toMatchObject({ complete: true, notes: [] })
})
