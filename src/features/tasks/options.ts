// What a caller says about a task. These types are public.

export interface TaskOptions {
  title: string
  description: string
  /** What a claimant should be able to do. It serves for finding tasks, and is not checked. */
  requiredCapabilities?: string[]
  /** How long a claim lasts: from a minute to a day, and an hour by default. */
  timeoutMs?: number
  /** Only text. */
  reward?: string
  /** The work is safe to do twice, so an expired claim reopens it. Otherwise the creator must. */
  repeatable?: boolean
}
