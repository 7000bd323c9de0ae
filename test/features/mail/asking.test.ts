import { expect, it } from 'vitest'
import { eventually } from '../../support/simulated.js'
import { startTeam } from '../../support/teams.js'

it("resolves to the recipient's reply in that thread, and to no other mail", async () => {
  const [alice, bob, carol] = await startTeam(['alice', 'bob', 'carol'])
  const asking = Promise.all([
    alice.mail.ask('bob', 'First?'),
    alice.mail.ask('bob', { content: 'Second?', meta: { a: 1 } }),
  ])
  await eventually(() => bob.mail.list()).toHaveLength(2)
  const [first, second] = (await bob.mail.list()).sort((a, b) => a.content.localeCompare(b.content))
  expect(second.meta).toEqual({ a: 1, expectsReply: true })
  await bob.mail.send('alice', 'Unrelated', { waitMs: 10_000 })
  await carol.mail.send('alice', 'Not asked', { waitMs: 10_000 })
  await bob.mail.reply(second.id, 'Two', { waitMs: 10_000 })
  await bob.mail.reply(first.id, 'One', { waitMs: 10_000 })
  await eventually(() => alice.mail.list({ unread: true })).toMatchObject([
    { content: 'Unrelated' },
    { content: 'Not asked' },
  ])
  expect(await asking).toMatchObject([{ content: 'One' }, { content: 'Two' }])
})

it('says why no reply has come, and keeps a late one', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'])
  await expect(alice.mail.ask('bob', 'There?', { waitMs: 5000 })).rejects.toMatchObject({ code: 'timeout' })
  await bob.mail.reply('#1', 'Late')
  await eventually(() => alice.mail.list({ unread: true })).toMatchObject([{ content: 'Late' }])

  await expect(alice.mail.ask('bbo', 'There?')).rejects.toThrow('Did you mean "bob"?')
  await bob.mail.settings({ block: ['alice'] })
  await expect(alice.mail.ask('bob', 'There?')).rejects.toThrow('refused it')
})
