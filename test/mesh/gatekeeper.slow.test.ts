// How long connections last behind a gate. test/features/team has what they may carry.
import { expect, it, onTestFinished } from 'vitest'
import { protectorFor } from '../../src/mesh/closed-swarm.js'
import { createHost } from '../../src/mesh/host.js'
import { keyOf } from '../support/fixtures.js'
import { lower } from '../support/limits.js'

const OPEN = '/test/open/1.0.0'

async function startHost(name, options = {}) {
  const host = await createHost({
    key: keyOf(name),
    listen: ['/ip4/127.0.0.1/tcp/0'],
    announce: [],
    protector: protectorFor(undefined),
    isCutOff: () => false,
    isUndiallable: () => false,
    onGossip: () => {},
    ...options,
  })
  await host.handle(OPEN, (stream) => stream.addEventListener('remoteCloseWrite', () => stream.close()))
  await host.start()
  onTestFinished(() => host.stop())
  return host
}

const admit = (host, ...peers) =>
  host.services.gatekeeper.set({
    admitted: new Set(peers.map(({ peerId }) => `${peerId}`)),
    openProtocols: [OPEN],
  })

const dial = (from, to) => from.dial(to.getMultiaddrs()[0])
const untilEnded = (connection) => expect.poll(() => connection.status).not.toBe('open')

/** Every connection that is older than this one's has been judged too, when it resolves. */
async function outlastStranger(host) {
  const connection = await dial(host, await startHost('canary'))
  lower({ strangerMs: 0 })
  await untilEnded(connection)
}

it('hangs up on everyone at first, and later only on one that is no longer admitted', async () => {
  const [host, bob, eve] = await Promise.all(['alice', 'bob', 'eve'].map((name) => startHost(name)))
  const early = await dial(host, bob)
  admit(host, bob, eve)
  await untilEnded(early)
  const [toBob, toEve] = [await dial(host, bob), await dial(host, eve)]
  admit(host, bob)
  await untilEnded(toEve)
  await outlastStranger(host)
  expect(host.getConnections()).toEqual([toBob])
})

it('lets a stream that this node opened outlast a stranger’s time', async () => {
  const [host, stranger] = [await startHost('alice'), await startHost('eve')]
  admit(host)
  const connection = await dial(host, stranger)
  const stream = await connection.newStream(OPEN)
  await outlastStranger(host)
  expect(stream.status).toBe('open')
  await stream.close()
  await untilEnded(connection)
})

it('lets a joiner finish its stream, and then has it connect anew', async () => {
  const [host, joiner] = [await startHost('alice'), await startHost('bob')]
  admit(host)
  const connection = await dial(joiner, host)
  const stream = await connection.newStream(OPEN)
  admit(host, joiner)
  await outlastStranger(host)
  expect([stream.status, host.getConnections()]).toEqual(['open', []])
  await stream.close()
  await untilEnded(connection)
  await dial(joiner, host)
  await expect.poll(() => host.getConnections()).toHaveLength(1)
})

it('keeps a relay for as long as it is named, and takes no slot at another', async () => {
  const [named, other] = await Promise.all(['named', 'other'].map((name) => startHost(name, { relay: true })))
  const host = await startHost('alice')
  const { gatekeeper, addressPolicy } = host.services
  admit(host)
  gatekeeper.named.add(`${named.peerId}`)
  const [toOther, toNamed] = [await dial(host, other), await dial(host, named)]
  await expect.poll(() => addressPolicy.slots.isHeldAt(named.peerId)).toBe(true)
  await outlastStranger(host)
  await untilEnded(toOther)
  expect([toNamed.status, other.services.relay.load.slots]).toEqual(['open', 0])
  gatekeeper.named.clear()
  await untilEnded(toNamed)
})
