// Waiting for the answer to a mail.
import type { Wait } from '../../core/async/waiter.js'
import type { Core } from '../../core/core.js'
import { type Mail, type SentMail, throwIfFailed } from './reports.js'
import type { MailService } from './service.js'

/**
 * The first mail after the cursor `after` that the recipient of `question` has signed in its thread. Null once the wait is over.
 * @throws {RookeryError} the reason for which the question was not delivered.
 */
export async function untilAnswered(
  { changes }: Core,
  { inbox, outbox }: MailService,
  question: SentMail,
  after: number,
  wait: Wait,
): Promise<Mail | null> {
  let cursor = after
  async function look(): Promise<Mail | undefined> {
    while (cursor < inbox.tip) {
      const { mails, next } = await inbox.page(cursor, false)
      const answer = mails.find((mail) => isAnswer(mail, question))
      if (answer) return answer
      cursor = next
    }
    throwIfFailed(outbox.get(question.id) ?? question)
    return undefined
  }
  const ended = new AbortController()
  outbox.untilState(question.id, 'failed', { signal: ended.signal }).then(
    () => changes.notify(),
    () => {},
  )
  return (await changes.until(look, Boolean, wait).finally(() => ended.abort())) ?? null
}

/** Some ALF runtimes name only the parent, and others only the thread. */
function isAnswer({ from, verified, threadId, parentId }: Mail, question: SentMail): boolean {
  return verified && from === question.to && (threadId === question.threadId || parentId === question.id)
}
