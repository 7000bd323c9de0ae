// The one protocol that a stranger may speak: it sends one frame, and gets one back. It can apply with a ticket, or say
// that it is a member, which it then has to prove with the record itself.
import { z } from 'zod'
import { RateLimiter } from '../../core/async/rate-limiter.js'
import { env } from '../../core/env.js'
import type { Frames, StreamProtocol, Streams } from '../../core/network.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { identityOf } from '../../protocol/identity.js'
import { jsonIn } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { countSchema } from '../../protocol/record/block.js'
import {
  type Application,
  applicationSchema,
  isAuthenticApplication,
} from '../../protocol/team/invitations.js'
import { errorOf, refuse } from '../../protocol/team/refusals.js'
import { FINAL_REFUSALS } from '../../protocol/team/ticket.js'
import type { Copy } from './record/copy.js'
import { isReceivingSnapshot } from './record/fetching.js'
import type { Follower } from './record/follower.js'
import type { Reader } from './record/reader.js'
import type { Writer } from './record/writer.js'
import { noticeFor, noticeSchema } from './removals.js'

export const HANDSHAKE_PROTOCOL: StreamProtocol = {
  id: '/rookery/team/handshake/1.0.0',
  frameBytes: LIMITS.teamHandshakeBytes,
}

const GREETING_BYTES = 16_384
const EACH_STRANGER = { most: 10, perMs: 1000 }

const greetingSchema = z.object({
  team: z.string(),
  application: applicationSchema.optional(),
  has: z.object({ epoch: countSchema, position: countSchema, committee: countSchema }).optional(),
})

const answerSchema = z.object({
  isAdmitted: z.boolean().optional(),
  refusal: z
    .object({ code: z.enum([...FINAL_REFUSALS, 'no_quorum', 'busy']), message: z.string().max(1000) })
    .optional(),
  notice: noticeSchema.optional(),
})

type Greeting = z.output<typeof greetingSchema>
type Answer = z.output<typeof answerSchema>

export function greet(
  streams: Streams,
  key: string,
  greeting: Greeting,
  signal: AbortSignal,
): Promise<Answer> {
  const talk = async (frames: Frames): Promise<Answer> => {
    await frames.write(JSON.stringify(greeting))
    return answerSchema.parse(jsonIn(await frames.read()))
  }
  return streams.open(identityOf(key).peerId, HANDSHAKE_PROTOCOL, talk, signal)
}

interface Parts {
  copy: Copy
  reader: Reader
  writer: Writer
  follower: Follower
  untilSpread(): Promise<void>
}

export class HandshakeServer {
  readonly #parts: Parts
  readonly #rates = new RateLimiter(1000)
  #isCatchingUp = false

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** One that does not know the team's id is told nothing, and costs no signature check. */
  async serve(frames: Frames, key: string): Promise<void> {
    const frame = await frames.read()
    const greeting = frame.length <= GREETING_BYTES ? greetingSchema.safeParse(jsonIn(frame)).data : undefined
    const isOurs = greeting?.team === this.#parts.copy.team
    await frames.write(JSON.stringify(isOurs ? await this.#answer(key, greeting) : {}))
  }

  async #answer(key: string, { application, has }: Greeting): Promise<Answer> {
    const { copy } = this.#parts
    if (!this.#takeTurn(key, application))
      return { refusal: { code: 'busy', message: 'That member is busy. Try again.' } }
    if (application) return this.#admit(key, application).then(() => ({ isAdmitted: true }), refusalOf)
    if (!has || copy.rules.members.get(key)) return {}
    const isAhead = (has.epoch - copy.head.epoch || has.position - copy.head.position) > 0
    if (isAhead && !this.#isCatchingUp) await this.#catchUpFrom(key)
    return copy.rules.members.get(key) ? {} : { notice: noticeFor(copy, key, has) }
  }

  /** Members, and those who apply with each usable ticket, are counted apart. So other strangers cannot use up their turns. */
  #takeTurn(key: string, application: Application | undefined): boolean {
    const { rules, time } = this.#parts.copy
    const now = env.monotonic()
    if (this.#rates.take(EACH_STRANGER, now, key) > 0) return false
    if (rules.members.get(key)) return true
    const group =
      application && !rules.invitations.refusalOf(application, time) ? `ticket ${application.ticket}` : ''
    return this.#rates.take({ most: LIMITS.teamHandshakesPerSecond, perMs: 1000 }, now, group) === 0
  }

  /** One stranger is heard at a time, and only while it brings blocks, or a snapshot that a committee has certified. */
  async #catchUpFrom(key: string): Promise<void> {
    const { copy, follower } = this.#parts
    const idle = new AbortController()
    let { head } = copy
    const timer = env.setInterval(() => {
      if (copy.head === head && !isReceivingSnapshot(copy.storage)) idle.abort(new Error('nothing came'))
      head = copy.head
    }, LIMITS.strangerMs)
    this.#isCatchingUp = true
    await follower.fetchFrom(key, false, idle.signal)
    this.#isCatchingUp = false
    env.clearTimer(timer)
  }

  /** An application that the rules would refuse is not written, so that a stranger cannot make the team write. */
  async #admit(key: string, application: Application): Promise<void> {
    const { copy, reader, writer } = this.#parts
    if (application.key !== key || !isAuthenticApplication(copy.team, application))
      throw errorOf(refuse('invalid_ticket'))
    if (copy.rules.members.active(key)) return
    const refusal = (): ReturnType<typeof refuse> | undefined =>
      copy.rules.invitations.refusalOf(application, copy.time)
    // This copy may not have the invitation yet.
    if (refusal()) await reader.catchUp()
    const final = refusal()
    if (final && !copy.rules.members.active(key)) throw errorOf(final)
    await writer.write({ op: 'join', ...application })
    await this.#parts.untilSpread()
  }
}

function refusalOf(error: unknown): Answer {
  const code = FINAL_REFUSALS.find((each) => each === codeOf(error))
  if (code && error instanceof RookeryError) return { refusal: { code, message: error.message } }
  const message =
    'The team has no quorum, so nobody can join now. "rookery team show" on a member says who must return.'
  return { refusal: { code: 'no_quorum', message } }
}
