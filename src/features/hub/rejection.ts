import type { JsonObject } from '../../protocol/json.js'

/** A refused request, with the status and the body that a SwarmRelay client expects. */
export class Rejection extends Error {
  readonly status: number
  readonly body: JsonObject

  constructor(status: number, error: string, more: JsonObject = {}) {
    super(error)
    this.status = status
    this.body = { error, ...more }
  }
}

const CODE_OF_STATUS = {
  400: 'invalid_public_input',
  408: 'public_input_timeout',
  413: 'public_input_too_large',
  415: 'unsupported_public_input',
}

export function badInput(status: keyof typeof CODE_OF_STATUS = 400): Rejection {
  return new Rejection(status, CODE_OF_STATUS[status], { code: CODE_OF_STATUS[status] })
}
