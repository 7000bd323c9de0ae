// A node as an ALF relay.
import { expect, it } from 'vitest'
import { registrationOf } from '../../../../src/protocol/alf/alias.js'
import { keyOf } from '../../../support/fixtures.js'
import { call, startHub } from '../../../support/hub.js'
import { contentsOf, deliver, didOf, letter, startAgent } from '../../../support/mail.js'
import { startWebAgent } from '../../../support/web-agent.js'

const startRelay = (options) => startHub('relay', undefined, { mail: { alfRelay: true }, ...options })
const register = (relay, agent, keyName) =>
  agent.send(`${relay.origin}/api/register`, 'relay', {
    payload: { content: registrationOf(keyOf(keyName).identity.publicKey) },
  })

it('holds mail for a node that is away, across its own restart', async () => {
  const relay = await startRelay()
  const web = await startWebAgent('web')
  const alice = await startAgent('alice', undefined, { mail: { relayUrl: relay.origin } })
  await deliver(alice, web.did, { content: 'write to me', url: web.url })
  const address = web.inbox[0].reply_to
  expect(address).toBe((await alice.status()).inboxUrl)
  await alice.close()

  const wire = letter('web', 'alice', { reply_to: web.url })
  for (const _ of ['first', 'again']) expect((await call(address, wire)).status).toBe(202)
  await relay.close()
  await startRelay({ home: relay.dir, http: new URL(relay.origin).host })
  const back = await startAgent('alice', undefined, { home: alice.dir })
  await expect.poll(() => contentsOf(back)).toEqual(['hello'])
  expect((await back.mail.list())[0]).toMatchObject({
    from: web.did,
    hops: [{ did: didOf('relay'), verified: true }],
  })
})

it('tells a sender when its client refuses a mail', async () => {
  const relay = await startRelay()
  const [ann, ben] = [await startWebAgent('ann', [202, 403]), await startWebAgent('ben')]
  const { address } = (await register(relay, ann, 'ann')).body
  await expect.poll(() => ann.inbox).toHaveLength(1)
  await ben.send(address, 'ann', { id: 'refused' })
  await expect
    .poll(() => ben.inbox)
    .toMatchObject([{ from: didOf('relay'), payload: { parent_id: 'refused', meta: { wrapper: 'error' } } }])
})
