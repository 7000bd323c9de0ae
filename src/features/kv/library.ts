// The library's shared values.
import { type Client, withOptions } from '../../core/library/client.js'
import { following } from '../../core/library/following.js'
import { plainValue } from '../../protocol/team/json-text.js'
import type { kvOperations } from './operations.js'
import type { KvChange, KvEntry } from './reports.js'

export interface KvWriteOptions {
  /** Changes the key only if it is at this version, and otherwise rejects with `version_mismatch`. 0 means that it has no value. */
  ifVersion?: number
  /** How long to wait for a quorum. 10 seconds by default. */
  timeoutMs?: number
}

/** Values that a team shares. A write fails as those of `team` do. */
export interface Kv {
  /** `value` is any JSON value. Calls may overlap: they share blocks, and keep their order. */
  put(key: string, value: unknown, options?: KvWriteOptions): Promise<KvEntry>
  /** Null if the key has no value. It sees every write that has been acknowledged anywhere. With `stale` it reads this member's copy, and needs no quorum. */
  get(key: string, options?: { stale?: boolean; timeoutMs?: number }): Promise<KvEntry | null>
  /** Rejects with `not_found` if the key has no value. */
  delete(key: string, options?: KvWriteOptions): Promise<KvChange>
  /** From this member's copy, in the order of the keys. */
  list(prefix?: string, options?: { limit?: number }): Promise<KvEntry[]>
  /**
   * Yields changes in order, from now or after the version `after`. From 0, or from far back, it yields only each key's
   * newest change of those that are old. It ends at `signal` or `close`.
   */
  watch(prefix?: string, options?: { after?: number; signal?: AbortSignal }): AsyncIterableIterator<KvChange>
}

/** @internal */
export function kvLibrary({ call, method, closing }: Client<typeof kvOperations>): Kv {
  return {
    put: method('kv.put', ['key', 'value'], ({ value }) => ({
      value: plainValue(value, 'value'),
    })),
    get: method('kv.get', ['key']),
    delete: method('kv.delete', ['key']),
    list: withOptions({ 1: { limit: true } }, async (prefix, { limit } = {}) => {
      const entries: KvEntry[] = []
      for (;;) {
        const page = await call('kv.page', {
          prefix,
          afterKey: entries.at(-1)?.key,
          limit: limit && limit - entries.length,
        })
        if (page.length === 0) return entries
        for (const entry of page) entries.push(entry)
      }
    }),
    watch: withOptions({ 1: { after: true, signal: true } }, (prefix, { after, signal } = {}) => {
      const now = call('kv.version', {})
      const pageAfter = async (cursor: number): Promise<[KvChange[], number]> => {
        // One that starts from nothing cannot miss the deletion of a value that it was never given.
        const { changes, next } = await call(
          'kv.changes',
          { prefix, after: cursor, knownUpTo: after === 0 ? await now : 0 },
          signal,
        )
        return [changes, next]
      }
      return following(
        now.then((version) => after ?? version),
        pageAfter,
        signal,
        closing,
      )
    }),
  }
}
