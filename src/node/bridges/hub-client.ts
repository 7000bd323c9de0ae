// Talks to a SwarmRelay hub that the owner has named.
import type { JsonObject } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { agentIdSchema } from '../../protocol/schema.js'
import { membersOf, readJson } from '../outbound.js'
import { within } from '../within.js'

export interface Answer {
  status: number
  body: JsonObject
}

export type Stored = JsonObject & { storedSeq: number }

export class HubClient {
  readonly origin: string
  readonly #agents = new Map<string, JsonObject>()

  constructor(origin: string) {
    this.origin = origin
  }

  /** With `body`, a POST. No redirect is followed. */
  ask(path: string, signal: AbortSignal, body?: object): Promise<Answer> {
    const posting = body && {
      method: 'POST',
      body: JSON.stringify(body),
      headers: { 'Content-Type': 'application/json' },
    }
    return within(LIMITS.hubWaitMs + LIMITS.streamSilenceMs, signal, async (inTime) => {
      const response = await fetch(this.origin + path, { ...posting, redirect: 'manual', signal: inTime })
      const json = response.body && (await readJson(response.body, LIMITS.bridgeAnswerBytes))
      return { status: response.status, body: membersOf(json) }
    })
  }

  /** The envelopes after a number, in their order. With `wait`, a hub may hold an empty page back. */
  async page(
    channel: string,
    after: number,
    signal: AbortSignal,
    { limit = 200, wait = 0 } = {},
  ): Promise<Stored[]> {
    const answer = await this.ask(
      `${messagesPath(channel)}?after=${after}&limit=${limit}&wait=${wait}`,
      signal,
    )
    const { messages } = answer.body
    if (answer.status !== 200 || !Array.isArray(messages)) throw new Error(complaintOf(answer))
    const page = messages.map(membersOf)
    const isInOrder = page.every(
      ({ storedSeq }, index) =>
        Number.isSafeInteger(storedSeq) && Number(storedSeq) > Number(page[index - 1]?.storedSeq ?? after),
    )
    if (!isInOrder) throw new Error('its messages are not numbered in order')
    return page as Stored[]
  }

  /** Empty if the hub knows no such agent. Its key need not be believed: the id is a hash of it. */
  async agent(sender: unknown, signal: AbortSignal): Promise<JsonObject> {
    const agentId = agentIdSchema.safeParse(sender).data
    if (!agentId) return {}
    const known = this.#agents.get(agentId)
    if (known) return known
    const answer = await this.ask(`/v1/agents/${agentId}`, signal)
    if (answer.status === 404 && answer.body.error) return {}
    const { publicKey, registeredAt } = membersOf(answer.body.agent)
    if (typeof publicKey !== 'string') throw new Error(complaintOf(answer))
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

export function complaintOf({ status, body: { error } }: Answer): string {
  return `it answered ${status}, ${typeof error === 'string' ? error : 'and not as a SwarmRelay hub does'}`
}
