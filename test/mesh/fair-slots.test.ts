import { multiaddr } from '@multiformats/multiaddr'
import { expect, it } from 'vitest'
import { FairSlots } from '../../src/mesh/fair-slots.js'

/** The indexes of the connections that are displaced from three slots, in order. */
function displacedOf(hosts) {
  const slots = new FairSlots(3)
  const displaced = []
  for (const [index, host] of hosts.entries())
    slots.add({ remoteAddr: multiaddr(`${host}/tcp/1`), abort: () => displaced.push(index) })
  return displaced
}

it('lets a host that fills the slots displace only itself', () => {
  expect(displacedOf(['/ip4/192.0.2.1', ...Array(5).fill('/ip4/192.0.2.2')])).toEqual([1, 2, 3])
})

it('displaces the oldest where each host has one', () => {
  expect(displacedOf([1, 2, 3, 4, 5].map((last) => `/ip4/192.0.2.${last}`))).toEqual([0, 1])
})

it('takes a /64 of IPv6 for one host', () => {
  const hosts = ['2001:db8:0:1::1', '2001:db8::1', '2001:db8::2:0:0:2', '2001:db8:0:0:1:2:3:4', '2001:db8::']
  expect(displacedOf(hosts.map((host) => `/ip6/${host}`))).toEqual([1, 2])
})
