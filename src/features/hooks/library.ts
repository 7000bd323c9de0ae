import type { Client } from '../../core/library/client.js'
import type { hooksOperations } from './operations.js'
import type { Hook, HookOptions } from './reports.js'

/** A hook is named by its URL, its id, or a unique prefix of that. */
export interface Hooks {
  /** Rejects with `hook_unverified` unless the URL answers the challenge. Only this call gives the secret. */
  add(url: string, options?: HookOptions): Promise<Hook & { secret: string }>
  list(): Promise<Hook[]>
  /** Verifies it again, which enables one that was disabled. */
  renew(hook: string): Promise<Hook>
  remove(hook: string): Promise<Hook>
}

/** @internal */
export function hooksLibrary({ method }: Client<typeof hooksOperations>): Hooks {
  return {
    add: method('hooks.add', ['url']),
    list: method('hooks.list'),
    renew: method('hooks.renew', ['hook']),
    remove: method('hooks.remove', ['hook']),
  }
}
