import type { Client } from '../../core/library/client.js'
import { asPayload } from '../../core/library/plain-json.js'
import type { dmsOperations } from './operations.js'
import type { Conversation, Secret } from './reports.js'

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

/** @internal */
export function dmsLibrary({ method }: Client<typeof dmsOperations>): DirectMessages {
  return {
    send: method('dms.send', ['agent', 'payload'], ({ payload }) => ({ payload: asPayload(payload) })),
    read: method('dms.read', ['agent']),
    list: method('dms.list'),
  }
}

/** @internal */
export function vaultsLibrary({ method }: Client<typeof dmsOperations>): Vaults {
  return {
    create: method('vaults.create'),
    read: method('vaults.read', ['key']),
    post: method('vaults.post', ['key', 'payload'], ({ payload }) => ({ payload: asPayload(payload) })),
  }
}
