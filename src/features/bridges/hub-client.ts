// Talks to a SwarmRelay hub that the owner has named.

import { within } from '../../core/async/deadline.js'
import { membersOf, readJson } from '../../core/http/outbound.js'
import type { JsonObject } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { agentIdSchema } from '../../protocol/schema.js'
import { pauseNote, RetryAfter } from './retry-after.js'

/** How often a request is sent while the hub asks for only short pauses. */
const ATTEMPTS = 3
export const NO_ROUTE = 'this hub serves only channels whose names have nothing but a-z, 0-9, "_" and "-"'

export interface Answer {
  status: number
  body: JsonObject
  /** What its `Retry-After` asked for, or 0. */
  pauseMs: number
}

export type Stored = JsonObject & { storedSeq: number }

export class HubClient {
  readonly origin: string
  readonly #agents = new Map<string, JsonObject>()
  readonly #retryAfter = new RetryAfter()

  constructor(origin: string) {
    this.origin = origin
  }

  /** With `body`, a POST. It first waits out any pause that the hub has asked for. No redirect is followed. */
  async ask(path: string, signal: AbortSignal, body?: object): Promise<Answer> {
    for (let attempt = 1; ; attempt++) {
      await this.#retryAfter.wait(signal)
      const answer = await this.#send(path, signal, body)
      if (answer.pauseMs === 0 || answer.pauseMs > LIMITS.stepMs || attempt === ATTEMPTS) return answer
    }
  }

  #send(path: string, signal: AbortSignal, body?: object): Promise<Answer> {
    const posting = body && {
      method: 'POST',
      body: JSON.stringify(body),
      headers: { 'Content-Type': 'application/json' },
    }
    return within(LIMITS.hubWaitMs + LIMITS.streamSilenceMs, signal, async (inTime) => {
      const response = await fetch(this.origin + path, { ...posting, redirect: 'manual', signal: inTime })
      const { ok, status, headers } = response
      const pauseMs = ok ? 0 : this.#retryAfter.note(headers.get('retry-after'), headers.get('date'))
      const json = response.body && (await readJson(response.body, LIMITS.bridgeAnswerBytes))
      return { status, body: membersOf(json), pauseMs }
    })
  }

  /** The envelopes after a number, in their order. With `wait`, a hub may hold an empty page back. */
  async page(
    channel: string,
    after: number,
    signal: AbortSignal,
    { limit = 200, wait = 0 } = {},
  ): Promise<Stored[]> {
    const path = `${messagesPath(channel)}?after=${after}&limit=${limit}&wait=${wait}`
    const answer = await this.ask(path, signal)
    if (answer.status === 404 && !isRoutedEverywhere(channel)) throw new Error(NO_ROUTE)
    const { messages } = answer.body
    if (answer.status !== 200 || !Array.isArray(messages)) throw new Error(describeAnswer(answer))
    const page = messages.map(membersOf)
    const isInOrder = page.every(
      ({ storedSeq }, index) =>
        Number.isSafeInteger(storedSeq) && Number(storedSeq) > Number(page[index - 1]?.storedSeq ?? after),
    )
    if (!isInOrder) throw new Error('its messages are not numbered in order')
    return page as Stored[]
  }

  /** Empty if the hub knows no such agent. The hub cannot lie about the key, since the id is a hash of it. */
  async agent(sender: unknown, signal: AbortSignal): Promise<JsonObject> {
    const agentId = agentIdSchema.safeParse(sender).data
    if (!agentId) return {}
    const known = this.#agents.get(agentId)
    if (known) return known
    const answer = await this.ask(`/v1/agents/${agentId}`, signal)
    if (answer.status === 404 && answer.body.error) return {}
    const { publicKey, registeredAt } = membersOf(answer.body.agent)
    if (typeof publicKey !== 'string') throw new Error(describeAnswer(answer))
    if (this.#agents.size >= LIMITS.agentRecords) this.#agents.clear()
    const agent = {
      publicKey: publicKey.slice(0, LIMITS.idLength),
      registeredAt: Number(registeredAt) || null,
    }
    this.#agents.set(agentId, agent)
    return agent
  }
}

export function messagesPath(channel: string): string {
  return `/v1/channels/${encodeURIComponent(channel)}/messages`
}

/** The public hub has no route for any other name. */
export function isRoutedEverywhere(channel: string): boolean {
  return /^[a-z0-9_-]+$/.test(channel)
}

export function describeAnswer({ status, body: { error }, pauseMs }: Answer): string {
  const said = typeof error === 'string' ? error : 'and not as a SwarmRelay hub does'
  return `it answered ${status}, ${said}${pauseNote(pauseMs)}`
}
