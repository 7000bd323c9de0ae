// What tests of mail need, whether their nodes are real or simulated.
import { env } from '../../dist/core/env.js'
import { newMessage, newMessageId } from '../../src/protocol/alf/message.js'
import { seal } from '../../src/protocol/alf/sealing.js'
import { keyOf } from './fixtures.js'

export const PHRASE = `${'abandon '.repeat(11)}about`
export const WAIT = { waitMs: 90_000 }
export const didOf = (name) => keyOf(name).identity.did
export const contentsOf = async (node) => (await node.mail.list()).map(({ content }) => content)

/** Sends a mail, and resolves when it is delivered or has failed. */
export async function deliver(node, to, mail) {
  return node.mail.sent((await node.mail.send(to, mail)).id, WAIT)
}

/** The text of a message, with any members that a test wants in its header or payload. */
export function letter(from, to, { level = 2, payload, ...header } = {}) {
  const fields = { network: 'devnet', id: newMessageId(), from: didOf(from), to: didOf(to), meta: {} }
  const message = { ...newMessage(fields, { content: 'hello', ...payload }, env.now()), ...header }
  return seal(message, level, keyOf(from)).wire
}
