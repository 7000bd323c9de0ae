import { afterEach, beforeEach, expect, it, vi } from 'vitest'
import { DHT_PROTOCOL } from '../../../dist/mesh/discovery/dht.js'
import { Rendezvous } from '../../../dist/mesh/discovery/rendezvous.js'

const MINUTE_MS = 60_000
const CHANNELS = 300

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

/** A node that has announced its channels, each of which has two other members. Every answer names the peers in `dht`. */
async function announced() {
  const [dht, met] = [new Set(), new Set()]
  let rounds = 0
  const host = Object.assign(new EventTarget(), {
    peerId: 'self',
    contentRouting: { findProviders: () => [] },
    getConnections: () => [],
    dial: async () => true,
    services: {
      gatekeeper: { admits: () => true },
      dht: {
        *provide() {
          rounds++
          yield { name: 'PEER_RESPONSE', closer: ['self', ...dht].map((id) => ({ id })) }
        },
      },
    },
  })
  const rendezvous = new Rendezvous(host, (peerId) => !met.has(peerId))
  const connect = (peerId) => {
    dht.add(peerId)
    met.add(peerId)
    host.dispatchEvent(new CustomEvent('peer:identify', { detail: { peerId, protocols: [DHT_PROTOCOL] } }))
  }
  const disconnect = (detail) => host.dispatchEvent(new CustomEvent('peer:disconnect', { detail }))
  const roundsIn = async (minutes) => {
    rounds = 0
    await vi.advanceTimersByTimeAsync(minutes * MINUTE_MS)
    return rounds
  }

  for (const member of ['first', 'second']) connect(member)
  for (let channel = 0; channel < CHANNELS; channel++) rendezvous.attend(`quiet-${channel}`, () => 2)
  expect(await roundsIn(1)).toBe(CHANNELS)
  return { host, dht, connect, disconnect, roundsIn }
}

it('looks up one channel in two minutes while it has met every peer', async () => {
  const { roundsIn } = await announced()
  await roundsIn(20)
  expect(await roundsIn(60)).toBe(30)
})

it('looks up one channel when a visitor comes, and no more often while it stays or after it goes', async () => {
  const { connect, disconnect, roundsIn } = await announced()
  connect('visitor')
  expect(await roundsIn(1)).toBe(1)
  expect(await roundsIn(10)).toBe(5)
  disconnect('visitor')
  expect(await roundsIn(10)).toBe(5)
})

it('looks up two channels a minute when a visitor leads to peers that it has not met', async () => {
  const { dht, connect, roundsIn } = await announced()
  dht.add('behind the visitor')
  connect('visitor')
  expect(await roundsIn(10)).toBe(20)
})

it('notices within two minutes that a peer has met others', async () => {
  const { dht, connect, roundsIn } = await announced()
  connect('visitor')
  await roundsIn(1)
  dht.add('behind the visitor')
  await roundsIn(2)
  expect(await roundsIn(10)).toBe(20)
})

it('looks up two channels a minute while no peer answers', async () => {
  const { host, roundsIn } = await announced()
  const { provide } = host.services.dht
  host.services.dht.provide = () => [...provide()].map(() => ({ name: 'QUERY_ERROR' }))
  await roundsIn(20)
  expect(await roundsIn(10)).toBe(20)
})

it('looks up two channels a minute while it finds members to dial', async () => {
  const { host, roundsIn } = await announced()
  host.contentRouting.findProviders = () => [{ id: { equals: () => false } }]
  await roundsIn(20)
  expect(await roundsIn(10)).toBe(20)
})
