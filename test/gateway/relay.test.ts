import { expect, it } from 'vitest'
import { aliasOf, registrationOf } from '../../src/protocol/alf/alias.js'
import { demandKeyOf } from '../../src/protocol/alf/did.js'
import { hopsOf } from '../../src/protocol/alf/hops.js'
import { keyOf } from '../support/fixtures.js'
import { call, startHub } from '../support/hub.js'
import { contentsOf, deliver, didOf, letter, startAgent } from '../support/mail.js'
import { startWebAgent } from '../support/web-agent.js'

const startRelay = (options) => startHub('relay', undefined, { mail: { alfRelay: true }, ...options })
const register = (relay, agent, keyName) =>
  agent.send(`${relay.origin}/api/register`, 'relay', {
    payload: { content: registrationOf(keyOf(keyName).identity.publicKey) },
  })

it('derives an alias as the specification does', () => {
  const { publicKey } = demandKeyOf('did:key:z6Mku6szmT2gtPRJJ83wC67xrzvqqh2nQHw1VgfSD1ZXfdLJ')
  expect(aliasOf(publicKey, 'relay.example')).toBe('nfb63c6etkpfo2amx4wg')
})

it('gives an alias to the holder of a key, and passes mail on with a signed hop', async () => {
  const relay = await startRelay()
  const [ann, ben] = [await startWebAgent('ann'), await startWebAgent('ben')]
  expect((await register(relay, ben, 'ann')).status).toBe(400)
  const { address, alias, terms } = (await register(relay, ann, 'ann')).body
  const [card] = (await call(`${relay.origin}/agents`)).body
  const { salt } = card.policies.find(({ type }) => type === 'alias')
  expect(alias).toBe(aliasOf(keyOf('ann').identity.publicKey, salt))
  await expect.poll(() => ann.inbox).toMatchObject([{ payload: { content: { address, terms } } }])

  expect((await ben.send(address, 'carol')).body.reason).toBe('wrong_recipient')
  expect((await ben.send(address, 'ann')).status).toBe(202)
  await expect.poll(() => ann.inbox).toHaveLength(2)
  expect(ann.inbox[1]).toMatchObject({ from: ben.did, isSigned: true, payload: { content: 'hello' } })
  expect(hopsOf(ann.inbox[1].received)).toEqual([{ did: didOf('relay'), verified: true }])
  expect(await relay.mail.list()).toEqual([])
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
