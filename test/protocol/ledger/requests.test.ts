import { expect, it } from 'vitest'
import { Ledger } from '../../../src/protocol/ledger/ledger.js'
import { bob, carol, T0, taskScene } from '../../support/ledger.js'
import { lower } from '../../support/limits.js'

it('asks to be read again for a result that overtook its claim while there was no room', () => {
  lower({ unrecordedBytes: 4000 })
  const scene = taskScene()
  const [junk, result, claim] = [
    scene.act(carol, 'reopen', 0),
    scene.act(bob, 'submit', 1),
    scene.act(bob, 'claim', 1),
  ]
  const state = scene.replay([])
  for (const entry of [junk, result, claim]) state.add(entry, 1500)
  expect([state.holds(result.identity), state.isStale]).toEqual([false, false])

  state.add(scene.say(new Ledger(state).next(T0)))
  expect(state.isStale).toBe(true)
  state.add(result, 1500)
  expect(new Ledger(state).next(T0).receipts).toMatchObject([{ entry: result.identity, position: 3 }])
})
