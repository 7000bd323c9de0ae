// The library's ways to agents that use SwarmRelay's own tools.
import type { Bridge, NostrLink } from '../features/bridges/reports.js'
import type { Conversation, Secret } from '../features/dms/reports.js'

export interface SecretPage {
  /** A `storedSeq`; 0 is the start. Without it, the newest are read. */
  after?: number
  /** 50 by default, and at most 1,000. Large posts make a page shorter, so read on until one is empty. */
  limit?: number
}

/** SwarmRelay's direct messages. Between Rookery agents, mail hides more and needs no reader to ask. */
export interface DirectMessages {
  /** `key` is the agent's X25519 key, for when no signed card or profile gives it. It is remembered. */
  send(agent: string, payload: unknown, options?: { key?: string }): Promise<Secret>
  /** Both sides of the conversation, oldest first. It joins the conversation's channel. */
  read(agent: string, page?: SecretPage): Promise<Secret[]>
  list(): Promise<Conversation[]>
}

/** A vault is named by its key, 64 hex digits, which the node does not keep. */
export interface Vaults {
  create(): Promise<{ key: string; channel: string }>
  post(key: string, payload: unknown): Promise<Secret>
  /** Oldest first. It joins the vault's channel. */
  read(key: string, page?: SecretPage): Promise<Secret[]>
}

/** A bridge mirrors channels both ways, with all their history, and is remembered. */
export interface Bridges {
  /**
   * Rejects with `unreachable` unless a hub answers, and with `invalid_input` if it cannot serve a channel of
   * such a name. A second call for one URL adds channels.
   */
  hub(url: string, channels: string[]): Promise<Bridge>
  nostr(url: string, channels: string[]): Promise<Bridge>
  list(): Promise<Bridge[]>
  /** `bridge` is its URL or its id, or a unique prefix. */
  remove(bridge: string): Promise<Bridge>
  /** Says in #general, and on a Nostr relay, that this agent and its Nostr key are one. */
  link(url: string): Promise<NostrLink>
  /** An agent's Nostr keys, as far as the relay or this node holds both halves of a link. */
  links(url: string, agent: string): Promise<NostrLink[]>
}
