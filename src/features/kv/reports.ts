import type { Json } from '../../protocol/json.js'

export interface KvEntry {
  key: string
  value: Json
  /** Higher than that of any earlier change to any key. */
  version: number
  /** The name of the member that wrote it, or its DID if it has left. */
  by: string
  /** In epoch milliseconds, by the record's time. */
  at: number
}

/** Where `deleted` is true, `value` is null. */
export interface KvChange extends KvEntry {
  deleted: boolean
}
