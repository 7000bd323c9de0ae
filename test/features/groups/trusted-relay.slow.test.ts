// These need HTTP or real files, which the simulator lacks.
import { expect, it } from 'vitest'
import { unwrap } from '../../../src/protocol/alf/wrappers.js'
import { groupOf, saidIn, untilGroup } from '../../support/groups.js'
import { startHub } from '../../support/hub.js'
import { deliver, didOf, startAgent, WAIT } from '../../support/mail.js'
import { startWebAgent } from '../../support/web-agent.js'

const mode = 'trusted-relay'
const fannedOutTo = ({ inbox }) => inbox.filter(({ payload }) => payload.meta?.wrapper === 'fanout')

it('lets an agent that speaks only HTTP talk with members on the mesh, until it is removed', async () => {
  const relay = await startHub('relay')
  const [bob, web] = await Promise.all([startAgent('bob', relay), startWebAgent('web')])
  const { id } = await groupOf([relay, bob], { mode })
  expect(id).toBe(didOf('relay'))
  await relay.groups.invite(id, web.did, { url: web.url, ...WAIT })
  const [{ reply_to: address, encrypted, payload }] = web.inbox
  expect({ encrypted, note: payload.content.note }).toEqual({
    encrypted: true,
    note: expect.stringContaining('/accept'),
  })
  const say = (content) => web.send(address, 'relay', { payload: { content } })

  await say('not yet a member')
  await say(' /Accept\r\n')
  await say('from the web')
  await expect
    .poll(() => bob.groups.read(id))
    .toMatchObject([{ from: web.did, verified: true, content: 'from the web' }])
  await untilGroup(bob, id, { members: ['relay', 'bob', 'web'].map(didOf).sort() })
  await bob.groups.post(id, 'from the mesh')
  await expect.poll(() => fannedOutTo(web)).toHaveLength(1)
  await relay.groups.post(id, 'from the relay')
  await expect.poll(() => fannedOutTo(web)).toHaveLength(2)
  const [wrapper] = fannedOutTo(web)
  expect(wrapper).toMatchObject({ from: id, to: web.did, reply_to: address, encrypted: true, isSigned: true })
  expect(unwrap(wrapper.payload)).toMatchObject([
    {
      isAuthorVerified: true,
      message: { from: didOf('bob'), to: id, payload: { content: 'from the mesh' } },
    },
  ])

  await relay.groups.remove(id, web.did)
  await say('/accept')
  await say('after removal')
  await bob.groups.post(id, 'in private')
  const all = ['from the web', 'from the mesh', 'from the relay', 'in private']
  await expect.poll(() => saidIn(relay, id)).toEqual(all)
  await expect.poll(async () => (await saidIn(bob, id)).sort()).toEqual(all.toSorted())
  expect((await relay.mail.outbox()).filter(({ to }) => to === web.did)).toHaveLength(5)
  await expect.poll(() => web.inbox.at(-1).payload.content).toEqual({ group: id, version: 4, members: [] })
  const unread = await relay.mail.list({ unread: true })
  expect(unread.map(({ content }) => content)).toEqual(['not yet a member', '/accept', 'after removal'])
})

it('keeps what is said for a member that is away, across a restart of the relay, and lets it leave', async () => {
  const relay = await startAgent('relay')
  const [bob, carol] = await Promise.all(['bob', 'carol'].map((name) => startAgent(name, relay)))
  const { id } = await groupOf([relay, bob, carol], { mode })
  await carol.close()
  await deliver(bob, id, {
    content: 'with a file',
    attachments: [{ filename: 'a.txt', data: Buffer.from('a') }],
  })
  await relay.close()

  const again = await startAgent('relay', bob, { home: relay.dir })
  const back = await startAgent('carol', again, { home: carol.dir })
  await expect.poll(() => saidIn(back, id)).toEqual(['with a file'])
  const [{ mail }] = await back.groups.read(id)
  expect((await back.mail.show(mail)).attachments).toMatchObject([{ filename: 'a.txt', state: 'imported' }])
  expect((await back.inbox.read()).items).toMatchObject([{ kind: 'group', groupName: 'conclave' }])
  await back.groups.leave(id)
  await untilGroup(bob, id, { members: ['relay', 'bob'].map(didOf).sort() })
  await expect(again.groups.create('second', { mode })).rejects.toThrow('one group')
})
