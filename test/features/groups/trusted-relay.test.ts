import { expect, it } from 'vitest'
import { admit, groupOf, saidIn } from '../../support/groups.js'
import { eventually } from '../../support/simulated.js'
import { deliver, didOf, startAgent, WAIT } from '../../support/simulated-agents.js'

const mode = 'trusted-relay'

it('tells the roster again to a member that accepted by mail before it did by command', async () => {
  const relay = await startAgent('relay')
  const bob = await startAgent('bob', relay)
  const { id } = await relay.groups.create('conclave', { mode })
  await relay.groups.invite(id, didOf('bob'), WAIT)
  await deliver(bob, id, '/accept')
  await eventually(() => bob.mail.list()).toHaveLength(2)
  expect(await bob.groups.accept(id, WAIT)).toMatchObject({ state: 'member' })
})

it('does not fan out a fan-out, so two relays can be members of each other', async () => {
  const one = await startAgent('one')
  const two = await startAgent('two', one)
  const bob = await startAgent('bob', one)
  const carol = await startAgent('carol', two)
  const [first, second] = await Promise.all([groupOf([one, bob], { mode }), groupOf([two, carol], { mode })])
  await admit(one, first.id, two)
  await admit(two, second.id, one)
  await bob.groups.post(first.id, 'once')
  await eventually(() => saidIn(two, first.id)).toEqual(['once'])
  await two.groups.post(second.id, 'marker')
  await eventually(() => saidIn(carol, second.id)).toEqual(['marker'])
})

it("never shows a member's message as mail, though it comes while the relay's inbox is read", async () => {
  const held = []
  const outgoing = ({ payload }) =>
    payload.meta?.wrapper === 'fanout' ? new Promise((release) => held.push(release)) : undefined
  const relay = await startAgent('relay', undefined, { mail: { steps: [{ name: 'hold', outgoing }] } })
  const [bob, carol] = await Promise.all([startAgent('bob', relay), startAgent('carol', relay)])
  const { id } = await groupOf([relay, bob, carol], { mode })
  const say = async (text) => bob.mail.sent((await bob.groups.post(id, text)).id, WAIT)
  const untilHeld = (count) => eventually(() => held).toHaveLength(count)

  // The read waits behind the first fan-out, and does the second itself. The third message comes during that.
  await say('one')
  await untilHeld(1)
  const reading = relay.inbox.read()
  await say('two')
  held[0]()
  await untilHeld(2)
  await say('three')
  held[1]()
  await untilHeld(3)
  held[2]()
  const first = await reading
  const rest = await relay.inbox.read({ after: first.cursor })
  const shown = [...first.items, ...rest.items].map(({ kind, message }) => message?.content ?? kind)
  expect(shown).toEqual(['one', 'two', 'three'])
})
