// One signed request to a hook.
import type { IncomingMessage } from 'node:http'
import { within } from '../../core/async/deadline.js'
import { env } from '../../core/env.js'
import { isLoopback, isPublic, membersOf, readJson, request, troubleOf } from '../../core/http/outbound.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Identity } from '../../protocol/identity.js'
import type { JsonObject } from '../../protocol/json.js'
import { meshHub } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import { isLoopbackUrl, signatureOf } from '../../protocol/swarmrelay/hook.js'

export interface Target {
  hookId: string
  url: string
  secret: string
}

export type Hint = JsonObject & { kind: 'verify' | 'wake' | 'mail' }

export interface Failure {
  message: string
  isWorthRetrying: boolean
}

/** Undefined if the hook took the hint. */
export async function deliver(
  target: Target,
  hint: Hint,
  self: Identity,
  signal: AbortSignal,
): Promise<Failure | undefined> {
  try {
    const status = await call(target, hint, self, signal, async ({ statusCode = 0 }) => statusCode)
    if (status >= 200 && status < 300) return undefined
    return { message: `it answered ${status}`, isWorthRetrying: status >= 500 }
  } catch (error) {
    return { message: troubleOf(error), isWorthRetrying: true }
  }
}

/** @throws {RookeryError} `hook_unverified`, unless whatever is at the URL shows that it wants hints. */
export async function verify(target: Target, self: Identity, signal: AbortSignal): Promise<void> {
  const nonce = env.randomBytes(32).toString('hex')
  try {
    const echo = await call(target, { kind: 'verify', nonce }, self, signal, readEcho)
    if (echo.nonce !== nonce || echo.hookId !== target.hookId) throw new Error('it answered something else')
  } catch (error) {
    signal.throwIfAborted()
    throw new RookeryError(
      'hook_unverified',
      `${target.url} is not verified: ${troubleOf(error)}. It must answer a "verify" hint with 200 and the hint's {"nonce", "hookId"}.`,
    )
  }
}

async function readEcho(response: IncomingMessage): Promise<JsonObject> {
  if (response.statusCode === 401 || response.statusCode === 403)
    throw new Error(`it answered ${response.statusCode}, so it may expect another secret`)
  if (response.statusCode !== 200) throw new Error(`it answered ${response.statusCode}`)
  return membersOf(await readJson(response, LIMITS.hookAnswerBytes))
}

async function call<Result>(
  { hookId, url: text, secret }: Target,
  { kind, ...news }: Hint,
  { agentId, publicKey }: Identity,
  signal: AbortSignal,
  read: (response: IncomingMessage) => Promise<Result>,
): Promise<Result> {
  const url = new URL(text)
  const body = JSON.stringify({ kind, hub: meshHub(publicKey), hookId, agentId, ...news, sentAt: env.now() })
  const headers = {
    'Content-Type': 'application/json',
    'User-Agent': 'SwarmRelay-Hub/1.0',
    'X-OAF-Hook': hookId,
    'X-OAF-Signature': signatureOf(body, secret),
  }
  const isAllowed = isLoopbackUrl(url) ? isLoopback : isPublic
  const objectionTo = (address: string): string | undefined =>
    isAllowed(address) ? undefined : `leads to ${address}, which is not a public address`
  return within(LIMITS.hookCallMs, signal, async (inTime) => {
    const response = await request(url, { objectionTo, body, headers, signal: inTime })
    return read(response).finally(() => response.destroy())
  })
}
