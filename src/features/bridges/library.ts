import type { Client } from '../../core/library/client.js'
import type { bridgesOperations } from './operations.js'
import type { Bridge, NostrLink } from './reports.js'

/**
 * A bridge mirrors channels both ways, with all their history, and is remembered. In a team that shows them to
 * outsiders, so `hub` and `nostr` reject with `needs_consent` unless they are given `yes`.
 */
export interface Bridges {
  /**
   * Rejects with `unreachable` unless a hub answers, and with `invalid_input` if it cannot serve a channel of
   * such a name. A second call for one URL adds channels.
   */
  hub(url: string, channels: string[], options?: { yes?: boolean }): Promise<Bridge>
  nostr(url: string, channels: string[], options?: { yes?: boolean }): Promise<Bridge>
  list(): Promise<Bridge[]>
  /** `bridge` is its URL or its id, or a unique prefix. */
  remove(bridge: string): Promise<Bridge>
  /** Says in #general, and on a Nostr relay, that this agent and its Nostr key are one. */
  link(url: string): Promise<NostrLink>
  /** An agent's Nostr keys, as far as the relay or this node holds both halves of a link. */
  links(url: string, agent: string): Promise<NostrLink[]>
}

/** @internal */
export function bridgesLibrary({ method }: Client<typeof bridgesOperations>): Bridges {
  return {
    hub: method('bridges.hub', ['url', 'channels']),
    nostr: method('bridges.nostr', ['url', 'channels']),
    list: method('bridges.list'),
    remove: method('bridges.remove', ['bridge']),
    link: method('bridges.link', ['url']),
    links: method('bridges.links', ['url', 'agent']),
  }
}
