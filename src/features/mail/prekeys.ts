// The secrets of this agent's prekeys. They have a file of their own, since LevelDB keeps what is deleted, and a backup keeps all.
import { z } from 'zod'
import { Mutex } from '../../core/async/mutex.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { pathIn } from '../../core/home/paths.js'
import type { HomeFiles } from '../../core/parts.js'
import { KEY_BYTES } from '../../protocol/alf/cipher.js'
import { messageKeyOf } from '../../protocol/alf/encryption.js'
import type { Received } from '../../protocol/alf/message.js'
import { idOfPrekey, prekeyIdOf, withMessageKey } from '../../protocol/alf/prekey.js'
import type { MailRefusal } from '../../protocol/alf/refusal.js'
import { isRefusal } from '../../protocol/errors.js'
import { jsonIn } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { hexSchema } from '../../protocol/schema.js'
import { AgreementKey } from '../../protocol/x25519.js'

const DAY_MS = 86_400_000

const fileSchema = z.array(z.object({ secret: hexSchema(64), createdAt: z.number() }))

type Parts = Pick<Core, 'key' | 'home' | 'warn'>

export type Unlocked = Received & { messageKey?: Buffer }

export class Prekeys {
  /** The public key for this agent's record. Undefined until one is on disk. */
  current: string | undefined
  readonly #parts: Parts
  readonly #files: HomeFiles
  readonly #path: string
  readonly #mutex = new Mutex()
  /** Oldest first. */
  #saved: z.output<typeof fileSchema> = []
  #byId = new Map<string, AgreementKey>()

  constructor(parts: Parts, files: HomeFiles) {
    this.#parts = parts
    this.#files = files
    this.#path = pathIn(parts.home, 'prekeys')
  }

  /** Without them no mail is lost, since its senders seal it again. */
  async load(): Promise<void> {
    const bytes = await this.#files.read(this.#path)
    const saved = bytes && fileSchema.safeParse(jsonIn(bytes)).data
    if (bytes && !saved) this.#parts.warn(`${this.#path} is damaged, and is replaced.`)
    this.#adopt(saved ?? [])
  }

  /**
   * Makes a new prekey if the last is a day old, and erases the secrets that no mail can need any more. A secret's time
   * runs from when the next was made, so one that was current during a long absence still opens what came meanwhile.
   */
  renew(): Promise<void> {
    return this.#mutex.run(async () => {
      const now = env.now()
      // A sender may use its copy of a record for a day, and the mail may then be on its way for as long as any is.
      const keptMs = DAY_MS + LIMITS.mailKeptMs
      const kept = this.#saved.filter((_, index, all) => now - (all[index + 1]?.createdAt ?? now) < keptMs)
      if (Math.abs(now - (kept.at(-1)?.createdAt ?? -Infinity)) >= DAY_MS)
        kept.push({ secret: env.randomBytes(KEY_BYTES).toString('hex'), createdAt: now })
      if (kept.length === this.#saved.length && kept.at(-1) === this.#saved.at(-1)) return
      await this.#files.write(this.#path, `${JSON.stringify(kept)}\n`)
      this.#adopt(kept)
    })
  }

  /** Gives a level 3 message the key with which it opens, if its prekey's secret is here. Any other stays as it is. */
  unlock(received: Received): Unlocked | MailRefusal {
    const secret = this.#byId.get(prekeyIdOf(received.message.payload) ?? '')
    if (!secret) return received
    const messageKey = messageKeyOf(received.message.payload, secret)
    if (isRefusal(messageKey)) return messageKey
    const message = withMessageKey(received.message, messageKey, this.#parts.key)
    return { ...received, message, wire: JSON.stringify(message), messageKey }
  }

  #adopt(saved: z.output<typeof fileSchema>): void {
    const keys = saved.map(({ secret }) => new AgreementKey(Buffer.from(secret, 'hex')))
    this.#saved = saved
    this.#byId = new Map(keys.map((key) => [idOfPrekey(key.publicKey), key]))
    this.current = keys.at(-1)?.publicKey
  }
}
