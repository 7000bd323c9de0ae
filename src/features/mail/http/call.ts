// One request to an ALF runtime.

import { within } from '../../../core/async/deadline.js'
import { readJson, request } from '../../../core/http/outbound.js'
import { LIMITS } from '../../../protocol/limits.js'

export interface Target {
  url: URL
  /** By default, any address. */
  mayDial?(address: string): boolean
  /** How the owner can allow an address that is refused. */
  remedy?: string
}

/** Posts a message, or with none, gets. `body` is undefined unless the answer is JSON of a modest size. */
export function call(
  { url, mayDial = (): boolean => true, remedy = 'give it with --url' }: Target,
  wire: string | undefined,
  stopping: AbortSignal,
): Promise<{ status: number; body: unknown }> {
  const objectionTo = (address: string): string | undefined =>
    mayDial(address)
      ? undefined
      : `is not a public address. If you trust it, ${remedy}, or set allowPrivateUrls`
  return within(wire ? LIMITS.mailBodyMs : LIMITS.stepMs, stopping, async (signal) => {
    const headers = wire ? { 'Content-Type': 'application/json' } : undefined
    const response = await request(url, { objectionTo, signal, body: wire, headers })
    const body = await readJson(response, LIMITS.webAnswerBytes).catch(() => undefined)
    return { status: response.statusCode ?? 0, body }
  })
}
