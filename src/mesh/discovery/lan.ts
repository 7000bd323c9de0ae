// Finds other nodes on the local network by mDNS, for `--lan`.
import { mdns } from '@libp2p/mdns'
import { relayIn } from '../addresses.js'

type Discovery = ReturnType<typeof mdns>

/** `onFound` is given the direct addresses of a node each time that it announces itself. */
export function lanDiscovery(onFound: (peerId: string, addresses: string[]) => void): Discovery {
  return (components) => {
    const discovery = mdns({ serviceTag: '_rookery._udp.local' })(components)
    discovery.addEventListener('peer', ({ detail }) => {
      const direct = detail.multiaddrs.filter((address) => !relayIn(address))
      onFound(
        detail.id.toString(),
        direct.map((address) => `${address}/p2p/${detail.id}`),
      )
    })
    return discovery
  }
}
