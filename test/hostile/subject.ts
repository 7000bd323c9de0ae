import { fork } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { Rookery } from '../../dist/index.js'
import { MiB } from '../support/files.js'
import { homeOf } from '../support/mail.js'
import { startNode } from '../support/nodes.js'

/** Past this the process dies, and so its test fails. */
const HEAP_MIB = 384

/** Bob's node, in a process of its own with a capped heap. It is in #general. */
export async function startSubject(options = {}) {
  const home = await homeOf('bob')
  const child = fork(
    join(import.meta.dirname, 'subject-process.mjs'),
    [JSON.stringify({ home, join: ['general'], ...options })],
    { execArgv: ['--expose-gc', `--max-old-space-size=${HEAP_MIB}`] },
  )
  const exited = once(child, 'exit')
  onTestFinished(async () => {
    const wasRunning = child.kill('SIGKILL')
    await exited
    expect(wasRunning).toBe(true)
  })
  const answer = async () => {
    const died = exited.then((cause) => Promise.reject(new Error(`the node died: ${cause}`)))
    return (await Promise.race([once(child, 'message'), died]))[0]
  }
  await answer()
  const node = await Rookery.connect({ home })
  onTestFinished(() => node.close())
  return Object.assign(node, {
    weigh() {
      child.send('weigh')
      return answer()
    },
  })
}

/** A newcomer gets the node's history and gives it its own, hears a live post, and delivers a mail. */
export async function expectToServe(node) {
  const holds = async (holder, { envelope }) =>
    (await holder.channels.search(envelope.payload)).some((entry) => entry.envelope.id === envelope.id)
  const word = () => crypto.randomUUID().replaceAll('-', '')
  const honest = await startNode()
  const [theirs, ours] = await Promise.all(
    [node, honest].map((each) => each.channels.post('general', word())),
  )
  await honest.peers.connect(node.addresses[0])
  await expect.poll(() => holds(honest, theirs)).toBe(true)
  await expect.poll(() => holds(node, ours)).toBe(true)
  const live = await node.channels.post('general', word())
  await expect.poll(() => holds(honest, live)).toBe(true)
  const { id } = await honest.mail.send(node.identity.did, 'hello')
  expect(await honest.mail.sent(id, { waitMs: 90_000 })).toMatchObject({ state: 'delivered' })
  await honest.close()
}

/** Shown by `--reporter=verbose`. */
export function report(annotate, figures) {
  const parts = Object.entries(figures).map(([name, bytes]) => `${name} ${(bytes / MiB).toFixed(1)} MiB`)
  return annotate(parts.join(', '))
}
