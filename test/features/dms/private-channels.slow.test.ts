import { expect, it } from 'vitest'
import { keyOf, signed } from '../../support/fixtures.js'
import { startHub, userOf } from '../../support/hub.js'
import { codeOf } from '../../support/limits.js'

const CHANNELS = {
  group: async (node) => {
    await node.groups.create('plans')
    return (await node.channels.list()).find(({ name }) => name.startsWith('group-')).name
  },
  vault: async (node) => (await node.vaults.create()).channel,
  dm: async (node) => (await node.channels.join('dm-00000000-11111111')).name,
}

it.each(Object.keys(CHANNELS))('lets no plain text into the channel of a %s, at any way in', async (kind) => {
  const node = await startHub()
  const channel = await CHANNELS[kind](node)
  const secret = { message: 'the secret' }
  const attempts = [
    node.channels.post(channel, secret),
    node.channels.post(`#${channel.toUpperCase()}`, secret),
    ...['group_message', 'group_leave', 'receipt'].map((type) =>
      node.channels.post(channel, secret, { type }),
    ),
    node.polls.open(channel, { title: 'the secret', options: ['yes', 'no'] }),
    node.tasks.create(channel, { title: 'the secret', description: 'of all' }),
  ]
  expect(new Set(await Promise.all(attempts.map(codeOf)))).toEqual(new Set(['encryption_required']))

  const { url } = await node.openConsole()
  const page = await (await fetch(new URL(`channel?name=${channel}`, url))).text()
  expect(page).toContain(`rookery ${kind} `)
  expect(page).not.toContain('<textarea')
  const body = new URLSearchParams({ channel, text: 'the secret' })
  await fetch(new URL('post', url), { method: 'POST', body, headers: { origin: new URL(url).origin } })

  if (kind !== 'dm') {
    const client = await userOf(node, 'ann')
    expect(await client.post({ channel, payload: secret })).toMatchObject({
      status: 403,
      body: { reason: 'encryption_required' },
    })
    const { refused } = await node.channels.import([signed(keyOf('alice'), { channel, payload: secret })])
    expect(refused).toMatchObject([{ reason: 'encryption_required' }])
  }
  expect(JSON.stringify(await node.channels.read(channel))).not.toContain('the secret')
})
