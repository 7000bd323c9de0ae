import { expect, it, onTestFinished, vi } from 'vitest'
import { RookeryError } from '../../dist/protocol/errors.js'
import { attest, ownerFromPhrase } from '../../dist/protocol/index.js'
import { Records } from '../../dist/store/records.js'
import { Store } from '../../dist/store/store.js'
import { call, startHub } from '../support/hub.js'
import { didOf, PHRASE, startAgent } from '../support/mail.js'

/** Refuses the next commit of records, as a store does while too much waits to be written. */
function refuseNextCommit() {
  const spy = vi.spyOn(Store.prototype, 'commit').mockImplementationOnce(() => {
    throw new RookeryError('busy', 'Too much is waiting to be written.')
  })
  onTestFinished(() => spy.mockRestore())
}

it('goes on expiring mail after the store was busy', async () => {
  const alice = await startAgent('alice')
  const { id } = await alice.mail.send(didOf('bob'), { content: 'hasty', ttlMs: 1000 })
  refuseNextCommit()
  await expect.poll(() => alice.mail.sent(id)).toMatchObject({ state: 'failed', reason: 'expired' })
})

it("numbers a post in the hub's record after the store was busy", async () => {
  const hub = await startHub()
  refuseNextCommit()
  await hub.channels.post('general', { message: 'last' })
  const read = async () => (await call(`${hub.origin}/v1/channels/general/messages?after=0`)).body.messages
  await expect.poll(read).toHaveLength(1)
})

it('does not show an attestation that it could not store', async () => {
  const { mail, identity } = await startAgent('alice')
  const attestation = await attest(ownerFromPhrase(PHRASE), { subject: identity.did })
  const spy = vi.spyOn(Records.prototype, 'put').mockRejectedValueOnce(new RookeryError('busy', 'Too much.'))
  onTestFinished(() => spy.mockRestore())
  await expect(mail.attestations.add(attestation)).rejects.toMatchObject({ code: 'busy' })
  expect(await mail.attestations.list()).toEqual([])
})
