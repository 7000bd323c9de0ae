import { channelsOver } from './channels.js'
import type { RookeryNode } from './interface.js'
import { pollsOver, tasksOver } from './ledger-facade.js'
import type { Link } from './link.js'
import { mailOver } from './mail-facade.js'

/** Dresses a link as the library's interface. */
export async function nodeOver(link: Link): Promise<RookeryNode> {
  const { agentId, did, peerId, publicKey, home, addresses } = await link.call('status', {})
  const closing = new AbortController()
  return {
    identity: { agentId, did, peerId, publicKey },
    home,
    addresses,
    channels: channelsOver(link, closing.signal),
    polls: pollsOver(link),
    tasks: tasksOver(link),
    mail: mailOver(link, closing.signal),
    inbox: {
      read: ({ signal, ...options } = {}) => link.call('inbox.read', options, signal),
      ack: (cursor) => link.call('inbox.ack', { cursor }),
    },
    hooks: {
      add: (url, options) => link.call('hooks.add', { ...options, url }),
      list: () => link.call('hooks.list', {}),
      renew: (hook) => link.call('hooks.renew', { hook }),
      remove: (hook) => link.call('hooks.remove', { hook }),
    },
    peers: {
      list: () => link.call('peers.list', {}),
      connect: (address) => link.call('peers.connect', { address }),
      forget: (peer) => link.call('peers.forget', { peer }),
    },
    status: () => link.call('status', {}),
    doctor: () => link.call('doctor', {}),
    metrics: () => link.call('metrics', {}),
    openConsole: (options) => link.call('console.open', { ...options }),
    close(): Promise<void> {
      closing.abort()
      return link.close()
    },
    async stop(): Promise<void> {
      closing.abort()
      await link.call('stop', {})
      await link.close()
    },
  }
}
