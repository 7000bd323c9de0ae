import { expect, it, onTestFinished, vi } from 'vitest'
import { attest } from '../../src/protocol/alf/attestation.js'
import { signerOf } from '../../src/protocol/alf/signature.js'
import { keyOf, payloadsOf } from '../support/fixtures.js'
import { startHub, userOf } from '../support/hub.js'
import { startNode } from '../support/nodes.js'

it('refuses a body that parsing would change', async () => {
  const user = await userOf(await startHub(), 'alice')
  const body = JSON.stringify(user.sign({ payload: { id: 9007199254740992 } }))
  const statusOf = async (text) => (await user.ask('/channels/general/messages', text)).status
  expect(await statusOf(body.replace('9007199254740992', '9007199254740993'))).toBe(400)
  expect(await statusOf(body.replace('{"id":9', '{"id":1,"id":9'))).toBe(400)
  expect(await statusOf(body)).toBe(200)
})

it("refuses a console's form that is not UTF-8", async () => {
  const node = await startNode()
  const { url } = await node.openConsole()
  const headers = { Origin: new URL(url).origin }
  const post = async (text) =>
    (
      await fetch(`${url}post`, {
        method: 'POST',
        headers,
        body: `channel=general&text=${text}`,
        redirect: 'manual',
      })
    ).status
  expect([await post('caf%E9'), await post('caf%C3%A9')]).toEqual([400, 303])
  expect(payloadsOf(await node.channels.read('general'))).toEqual([{ message: 'café' }])
})

it('warns of an unknown option of attest', async () => {
  const emit = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
  onTestFinished(() => emit.mockRestore())
  await attest(signerOf(keyOf('alice')), { subject: keyOf('bob').identity.did, expires: new Date() })
  expect(emit.mock.calls).toEqual([
    [expect.stringContaining('attest has no option "expires"'), 'RookeryWarning'],
  ])
})
