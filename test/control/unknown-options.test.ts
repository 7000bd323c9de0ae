import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { connectTo } from '../../dist/control/client.js'
import { nodeOver } from '../../dist/control/library.js'
import { Rookery } from '../../dist/index.js'
import { scratch } from '../support/fixtures.js'
import { startDevnet, startNode } from '../support/nodes.js'

/** The call and the option that a warning names. */
const named = (message) => /^(\S+) has no option "(.*?)"/.exec(message)?.slice(1).join(' ') ?? message

describe.each(['start', 'connect'])('after Rookery.%s', (way) => {
  async function open() {
    const warnings = []
    const onWarning = (message) => warnings.push(named(message))
    if (way === 'start') return { node: await startNode({ onWarning }), warnings }
    const node = await Rookery.connect({ home: (await startNode()).home, onWarning })
    onTestFinished(() => node.close())
    return { node, warnings }
  }

  it('warns once of each unknown option, and carries out the call', async () => {
    const { node, warnings } = await open()
    const { did } = node.identity
    for (const _ of [1, 2]) {
      expect(await node.mail.list({ sender: did, limit: 5, constructor: 1, unset: undefined })).toEqual([])
      await node.channels.post('general', { any: 'member' }, { type: 'note', tags: [] })
    }
    const attachments = [{ filename: 'a', data: Buffer.from('a'), mime: 'text/plain' }]
    await node.mail.send(did, { content: { any: 1 }, meta: { any: 1 }, cc: did, attachments }, { wait: 1 })
    await node.mail.send(did, 'text')
    await node.polls.open('general', { title: 't', options: ['a', 'b'], voter: [did] })
    await node.channels.follow('general', { since: 0 }).return()
    await node.mail.outbox({ limit: 1 })
    await node.mail.attestations.list({ role: 'owner' })
    await node.channels.read('general', 10)
    const listener = await node.streams.listen({ allow: [did], port: 1 })
    await listener.close()
    await expect(listener.accept({ waitMs: 1 })).rejects.toThrow()
    expect(warnings).toEqual([
      'mail.list sender',
      'mail.list constructor',
      'channels.post tags',
      'mail.send cc',
      'mail.send attachments[].mime',
      'mail.send wait',
      'polls.open voter',
      'channels.follow since',
      'mail.outbox limit',
      'mail.attestations.list role',
      'channels.read takes its options in an object, and was given a number.',
      'streams.listen port',
      'accept waitMs',
    ])
  })
})

it('warns through the process when starting, connecting, restoring, repairing and in a devnet', async () => {
  const emit = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
  onTestFinished(() => emit.mockRestore())
  const [folder, home] = [scratch(), scratch()]
  const node = await startNode({ peer: [], onWarning: undefined })
  await (await Rookery.connect({ home: node.home, join: [] })).close()
  await node.backup(folder)
  await Rookery.restore(folder, { home, force: true })
  await Rookery.repair({ home, deep: true })
  const network = await startDevnet({ size: 1, join: ['general'], nodes: 3 })
  await network.converged('general', { waitMs: 1 })
  await network.node(0).tasks.list({ creator: 'me' })
  expect(emit.mock.calls.map(([message]) => named(message))).toEqual([
    'Rookery.start peer',
    'Rookery.connect join',
    'Rookery.restore force',
    'Rookery.repair deep',
    'Devnet.start nodes',
    'converged waitMs',
    'tasks.list creator',
  ])
  expect(emit).toHaveBeenLastCalledWith(
    'tasks.list has no option "creator", and ignores it. Known options: channel, status, limit, capability.',
    'RookeryWarning',
  )
})

it('works with a node of an earlier version, which does not list its operations', async () => {
  const link = await connectTo((await startNode()).home)
  const call = link.call.bind(link)
  link.call = (name, ...rest) => call(name === 'operations' ? 'unheard-of' : name, ...rest)
  const onWarning = vi.fn()
  const node = await nodeOver(link, onWarning)
  onTestFinished(() => node.close())
  expect((await node.channels.post('general', 1, { type: 'note' })).envelope.type).toBe('note')
  const waiting = node.inbox.read({ waitMs: 600_000, signal: AbortSignal.abort() })
  await expect(waiting).rejects.toMatchObject({ code: 'cancelled' })
  expect(onWarning).not.toHaveBeenCalled()
})
