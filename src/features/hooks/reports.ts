// What a caller says about a wake hook, and hears of it. These types are public.

export interface HookOptions {
  /** Names, or `*` for every channel that is not private, which is the default. */
  channels?: string[]
  /** Keys the HMAC: 32 to 128 characters. By default one is made. */
  secret?: string
  mentionsOnly?: boolean
  /** Envelope types. By default, all. */
  types?: string[]
  /** The least time between two hints for one channel: from 5 to 300, and 10 by default. */
  coalesceSeconds?: number
  /** Whether mail wakes it too. */
  mail?: boolean
}

export interface Hook extends Required<Omit<HookOptions, 'secret' | 'types'>>, Pick<HookOptions, 'types'> {
  hookId: string
  url: string
  status: 'active' | 'disabled'
  /** In epoch milliseconds. */
  verifiedAt: number
  /** How many hints in a row were not taken, counting at most one in `coalesceSeconds`. */
  failures: number
  lastError: string | null
}
