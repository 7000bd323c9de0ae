import fc from 'fast-check'
import { expect, it } from 'vitest'
import { range } from '../../support/fixtures.js'
import { contentsOf, untilMailboxes } from '../../support/mail.js'
import { startDevnet } from '../../support/nodes.js'

const [MAILBOX, SENDER, RECIPIENT] = range(3)

it('delivers 1,000 acknowledged mails exactly once while sender, mailbox and recipient are killed', async () => {
  const network = await startDevnet({ size: 3, processes: true })
  const to = network.node(RECIPIENT).identity.did
  for (const index of [SENDER, RECIPIENT]) {
    await network.node(index).mail.settings({ mailboxes: [network.node(MAILBOX).identity.did] })
    await untilMailboxes(network.node(index), 1)
  }
  const accepted = []
  let serial = 0

  /** Sends until `count` more are accepted, and then kills a node while the rest are in flight. */
  async function sendThenKill(count, victim) {
    const { mail } = network.node(SENDER)
    const goal = accepted.length + count
    const writer = async () => {
      while (accepted.length < goal) {
        const content = `mail ${serial++}`
        const { id } = await mail.send(to, content)
        if (accepted.push({ id, content }) === goal) await network.kill(victim)
      }
    }
    const endings = await Promise.allSettled(range(16).map(writer))
    expect(endings.filter(({ reason }) => reason && reason.code !== 'not_running')).toEqual([])
  }

  const counts = fc.sample(fc.integer({ min: 84, max: 140 }), { seed: 4, numRuns: 12, unbiased: true })
  while (counts.length > 0) {
    await sendThenKill(counts.pop(), RECIPIENT)
    await sendThenKill(counts.pop(), MAILBOX)
    await network.restart(MAILBOX)
    await sendThenKill(counts.pop(), SENDER)
    await network.restart(RECIPIENT)
    await network.restart(SENDER)
    await sendThenKill(counts.pop(), SENDER)
    await network.restart(SENDER)
  }

  const { mail } = network.node(SENDER)
  await expect
    .poll(async () => (await mail.outbox()).filter(({ state }) => state !== 'delivered'))
    .toEqual([])
  const arrived = await contentsOf(network.node(RECIPIENT))
  expect(accepted.length).toBeGreaterThanOrEqual(1000)
  expect(new Set(arrived).size).toBe(arrived.length)
  expect(arrived).toHaveLength((await mail.outbox()).length)
  expect(accepted.filter(({ content }) => !arrived.includes(content))).toEqual([])
}, 600_000)
