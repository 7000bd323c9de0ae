import { expandPath } from '../core/home/expansion.js'
import type { Warn } from '../protocol/unknown-options.js'
import { channelsOver } from './channel-facade.js'
import { groupsOver } from './group-facade.js'
import type { RookeryNode } from './interface.js'
import { NODE_OPTIONS, withOptionChecks } from './known-options.js'
import { pollsOver, tasksOver } from './ledger-facade.js'
import type { Link } from './link.js'
import { mailOver } from './mail-facade.js'
import { asPayload } from './plain-json.js'
import { filesOver, streamsOver } from './transfer-facade.js'

/** Dresses a link as the library's interface. `warn` hears of unknown options. */
export async function nodeOver(link: Link, warn?: Warn): Promise<RookeryNode> {
  const { agentId, did, peerId, publicKey, home, addresses } = await link.call('status', {})
  const closing = new AbortController()
  const node: RookeryNode = {
    identity: { agentId, did, peerId, publicKey },
    home,
    addresses,
    channels: channelsOver(link, closing.signal),
    polls: pollsOver(link),
    tasks: tasksOver(link),
    groups: groupsOver(link, closing.signal),
    mail: mailOver(link, home, closing.signal),
    streams: streamsOver(link, closing.signal, warn),
    files: filesOver(link),
    backup: async (folder) => link.call('backup', { folder: expandPath(folder, 'folder') }),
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
    dms: {
      send: async (agent, payload, options) =>
        link.call('dms.send', { ...options, agent, payload: asPayload(payload) }),
      read: (agent, page) => link.call('dms.read', { ...page, agent }),
      list: () => link.call('dms.list', {}),
    },
    vaults: {
      create: () => link.call('vaults.create', {}),
      post: async (key, payload) => link.call('vaults.post', { key, payload: asPayload(payload) }),
      read: (key, page) => link.call('vaults.read', { ...page, key }),
    },
    bridges: {
      hub: (url, channels) => link.call('bridges.hub', { url, channels }),
      nostr: (url, channels) => link.call('bridges.nostr', { url, channels }),
      list: () => link.call('bridges.list', {}),
      remove: (bridge) => link.call('bridges.remove', { bridge }),
      link: (url) => link.call('bridges.link', { url }),
      links: (url, agent) => link.call('bridges.links', { url, agent }),
    },
    peers: {
      list: () => link.call('peers.list', {}),
      connect: (address) => link.call('peers.connect', { address }),
      forget: (peer) => link.call('peers.forget', { peer }),
    },
    status: () => link.call('status', {}),
    doctor: () => link.call('doctor', {}),
    metrics: () => link.call('metrics', {}),
    resumeAll: (options) => link.call('resumeAll', { ...options }),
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
  return withOptionChecks(node, NODE_OPTIONS, warn)
}
