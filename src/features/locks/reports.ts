export interface Lock {
  /** A path. It excludes other owners from that path, from all above it and from all below it. */
  name: string
  /** A member's name. */
  holder: string
  owner: string
  /** Higher than that of any earlier lock. Pass it to whatever the lock protects, which can then refuse an older one. */
  token: number
  reason: string | null
  /** In epoch milliseconds, by the record's time. It ends at about `until`, unless it is renewed. */
  since: number
  until: number
}
