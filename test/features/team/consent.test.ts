import { expect, it } from 'vitest'
import { keyOf } from '../../support/fixtures.js'
import { eventually, startNode } from '../../support/simulated.js'
import { startAgent, startAgents, untilMailboxes } from '../../support/simulated-mail.js'
import { startTeam } from '../../support/teams.js'

async function refusalOf(node) {
  const error = await node.team.create('acme', { as: 'lead' }).catch((refusal) => refusal)
  expect(error).toMatchObject({ code: 'needs_consent' })
  expect((await node.status()).team).toBeUndefined()
  return error.message
}

it('names the open polls and tasks of which the home is the ledger, and keeps them with a yes', async () => {
  const node = await startNode()
  const task = await node.tasks.create('general', { title: 'Count', description: 'To three' })
  await node.polls.open('general', { title: 'Ship it?', options: ['yes', 'no'] })
  expect(await refusalOf(node)).toContain('It is the ledger of 2 open polls or tasks')
  await node.team.create('acme', { as: 'lead', yes: true })
  expect(await node.tasks.show(task.id)).toMatchObject({ status: 'open' })
})

it('names mail that is held for others, mail that is unsent, and mailboxes that are away', async () => {
  const [carrier, alice, bob] = await startAgents('carrier', 'alice', 'bob')
  await bob.mail.settings({ mailboxes: [carrier.identity.did] })
  await untilMailboxes(bob, 1)
  await bob.close()
  expect(await alice.mail.send(bob.identity.did, 'later', { waitMs: 60_000 })).toMatchObject({
    state: 'held',
  })
  expect(await refusalOf(carrier)).toContain('It holds 1 message for agents outside the team')

  await carrier.close()
  await alice.mail.send(keyOf('nobody').identity.did, 'never')
  await eventually(() => alice.status()).toMatchObject({ peers: 0 })
  const message = await refusalOf(alice)
  expect(message).toContain('It has yet to send 1 message to agents outside the team')
  expect(message).toMatch(
    new RegExp(`mailboxes outside the team would not arrive: .*${carrier.identity.did}`),
  )
})

it('names an ALF relay that the home offers', async () => {
  expect(await refusalOf(await startNode({ mail: { alfRelay: true } }))).toContain('its ALF relay')
})

it('asks nothing of a home whose only peer and mailbox is the member that invites it', async () => {
  const lead = await startAgent('lead')
  const bob = await startAgent('bob', lead, { mail: { mailboxes: [lead.identity.did] } })
  await lead.team.create('acme', { as: 'lead', yes: true })
  const { ticket } = await lead.team.invite()
  expect(await bob.team.join(ticket, { as: 'bob' })).toMatchObject({ name: 'acme' })
})

it('refuses a bridge in a team without a yes, before it calls anyone', async () => {
  const [lead] = await startTeam(['lead'])
  const refusal = { code: 'needs_consent', message: expect.stringContaining('the team acme to outsiders') }
  await expect(lead.bridges.hub('http://127.0.0.1:1', ['general'])).rejects.toMatchObject(refusal)
  await expect(lead.bridges.nostr('ws://127.0.0.1:1', ['general'])).rejects.toMatchObject(refusal)
  expect(await lead.channels.list()).toEqual([])
})

it('finds a ticket among the other words of a message', async () => {
  const [lead] = await startTeam(['lead'])
  const { ticket } = await lead.team.invite()
  const bob = await startNode()
  await expect(bob.team.join(`Use ${ticket.slice(0, -3)}.`, { as: 'bob' })).rejects.toMatchObject({
    code: 'invalid_ticket',
    message: expect.stringContaining('mistyped or cut short'),
  })
  expect(await bob.team.join(`Use ${ticket}. Good luck!`, { as: 'bob' })).toMatchObject({ handle: 'bob' })
})
