import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { explain } from '../../protocol/schema.js'
import type { VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import { hookIdOf, hookSpecSchema, matchOf } from '../../protocol/swarmrelay/hook.js'
import { channelName } from '../../protocol/swarmrelay/names.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { Records } from '../../store/records.js'
import type { MailInbox } from '../mail/inbox.js'
import { deliver, type Failure, type Hint, verify } from './call.js'
import { HintScheduler } from './hint-scheduler.js'
import type { Hook, HookOptions } from './reports.js'

/** No channel can have this name. */
const MAIL_TOPIC = '|mail'

type Parts = Pick<Core, 'key' | 'agents' | 'store' | 'logger' | 'warn'>

interface StoredHook extends Hook {
  secret: string
  /** The hints that were waiting when the node stopped. */
  owed?: [topic: string, hint: Hint][]
}

interface Running {
  hook: StoredHook
  scheduler: HintScheduler
  /** When a failure was last counted. */
  countedAt?: number
}

/** The owner's wake hooks. Nothing in the node ever waits for one. */
export class Hooks {
  readonly outcomes = { delivered: 0, failed: 0 }
  readonly #parts: Parts
  readonly #table: Records<StoredHook>
  readonly #hooks = new Map<string, Running>()

  constructor(parts: Parts, mail: Pick<MailInbox, 'onArrival'>) {
    this.#parts = parts
    this.#table = parts.store.records('hooks')
    parts.store.onStored((log, entries) => this.#onStored(log, entries))
    mail.onArrival(({ cursor }) => {
      for (const { hook, scheduler } of this.#active())
        if (hook.mail) scheduler.offer(MAIL_TOPIC, { kind: 'mail', cursor })
    })
  }

  async start(): Promise<void> {
    for (const { owed = [], ...hook } of await this.#table.all()) {
      this.#run(hook, owed)
      if (owed.length > 0) await this.#table.put(hook.hookId, hook)
    }
  }

  async stop(): Promise<void> {
    const running = this.#active()
    this.#hooks.clear()
    for (const { scheduler } of running) scheduler.stop()
    for (const { hook, scheduler } of running)
      if (scheduler.pending.size > 0) await this.#save({ ...hook, owed: [...scheduler.pending] })
  }

  list(): Hook[] {
    return [...this.#hooks.values()].map(({ hook }) => shown(hook))
  }

  /**
   * Takes the place of any hook with the same URL, but only once the URL is verified.
   * @throws {RookeryError} `invalid_input`, `limit_exceeded` or `hook_unverified`.
   */
  async add(url: string, options: HookOptions, signal: AbortSignal): Promise<Hook & { secret: string }> {
    const { channels = ['*'], secret = env.randomBytes(32).toString('hex'), mail = false } = options
    const spec = hookSpecSchema.safeParse({
      ...options,
      url,
      secret,
      channels: [...new Set(channels.map(channelName))],
    })
    if (!spec.success) throw new RookeryError('invalid_input', explain(spec.error))
    const { identity } = this.#parts.key
    const target = { hookId: hookIdOf(identity.agentId, spec.data.url), ...spec.data }
    await verify(target, identity, signal)

    const earlier = this.#hooks.get(target.hookId)
    if (!earlier && this.#hooks.size >= LIMITS.hooks) {
      throw new RookeryError('limit_exceeded', `A node can have ${LIMITS.hooks} hooks. Remove one first.`)
    }
    const hook: StoredHook = {
      ...target,
      mail,
      status: 'active',
      verifiedAt: env.now(),
      failures: 0,
      lastError: null,
    }
    const saved = this.#parts.store.commit([this.#table.putting(hook.hookId, hook)])
    earlier?.scheduler.stop()
    this.#run(hook, [...(earlier?.scheduler.pending ?? [])])
    await saved
    return { ...hook }
  }

  /** Verifies a hook again, which enables one that was disabled. */
  async renew(typed: string, signal: AbortSignal): Promise<Hook> {
    const { hook } = this.#find(typed)
    return shown(await this.add(hook.url, hook, signal))
  }

  async remove(typed: string): Promise<Hook> {
    const { hook, scheduler } = this.#find(typed)
    const saved = this.#parts.store.commit([this.#table.deleting(hook.hookId)])
    scheduler.stop()
    this.#hooks.delete(hook.hookId)
    await saved
    return shown(hook)
  }

  /** `typed` is a URL, an id or a prefix of one. */
  #find(typed: string): Running {
    const url = URL.canParse(typed) && new URL(typed).href
    const id = typed.trim().toLowerCase()
    const start = id.startsWith('hook_') ? id : `hook_${id}`
    const matches = [...this.#hooks.values()].filter(
      ({ hook }) => hook.url === url || hook.hookId.startsWith(start),
    )
    return onlyMatch(matches, 'hook', typed)
  }

  #active(): Running[] {
    return [...this.#hooks.values()].filter(({ hook }) => hook.status === 'active')
  }

  #run(hook: StoredHook, owed: [string, Hint][]): void {
    const scheduler: HintScheduler = new HintScheduler({
      windowMs: hook.coalesceSeconds * 1000,
      deliver: (hint, signal) => deliver(hook, hint, this.#parts.key.identity, signal),
      onOutcome: (failure) => this.#recordOutcome(running, failure),
    })
    const running: Running = { hook, scheduler }
    this.#hooks.set(hook.hookId, running)
    for (const [topic, hint] of owed) scheduler.offer(topic, hint)
  }

  #onStored(log: ChannelLog, entries: VerifiedEntry[]): void {
    const { key, agents } = this.#parts
    const { agentId } = key.identity
    for (const { hook, scheduler } of this.#active()) {
      const name = agents.joiningAs ?? agents.ownName
      const index = entries.findLastIndex(({ envelope }) => matchOf(hook, envelope, agentId, name))
      const envelope = entries[index]?.envelope
      if (!envelope) continue
      const { channel, id: envelopeId, sender, type } = envelope
      const storedSeq = log.tip - entries.length + index + 1
      const match = matchOf(hook, envelope, agentId, name)
      scheduler.offer(channel, { kind: 'wake', channel, storedSeq, envelopeId, sender, type, ...match })
    }
  }

  #recordOutcome(running: Running, failure: Failure | undefined): void {
    const { hook, scheduler, countedAt = 0 } = running
    this.outcomes[failure ? 'failed' : 'delivered']++
    if (!failure && hook.failures === 0) return
    // One outage fails the hints of all channels at once.
    const isRepeat = hook.failures > 0 && env.now() - countedAt < hook.coalesceSeconds * 1000
    if (!failure) hook.failures = 0
    else if (!isRepeat) {
      hook.failures++
      running.countedAt = env.now()
    }
    hook.lastError = failure?.message ?? null
    if (failure) this.#parts.logger.warn({ hookId: hook.hookId, error: failure.message }, 'hint not taken')
    if (hook.failures >= LIMITS.hookFailures) {
      hook.status = 'disabled'
      scheduler.stop()
      this.#parts.warn(adviceOnDisabled(hook))
    }
    void this.#save(hook)
  }

  /** A failed write is ignored here. Operations that need the store report its failure. */
  #save(hook: StoredHook): Promise<void> {
    return this.#table.put(hook.hookId, hook).catch(() => {})
  }
}

function shown({ secret, owed, ...hook }: StoredHook): Hook {
  return hook
}

export function adviceOnDisabled({ hookId, failures, lastError }: Hook): string {
  return `${hookId} is disabled after ${failures} failures (the last: ${lastError}). Mend it, then run "rookery hook renew ${hookId}".`
}
