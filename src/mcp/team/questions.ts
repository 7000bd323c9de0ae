import type { Link } from '../../control/link.js'
import type { Mail } from '../../features/mail/reports.js'
import { LIMITS } from '../../protocol/limits.js'
import { isQuestion } from './lines.js'

/** The recent questions in whose thread this agent has written nothing since. */
export async function unansweredQuestions(link: Link): Promise<Mail[]> {
  const page = { limit: LIMITS.toolPageItems }
  const [mails, sent] = await Promise.all([
    link.call('mail.newest', page),
    link.call('mail.newestSent', page),
  ])
  const isAnswered = ({ threadId, receivedAt }: Mail): boolean =>
    sent.some((each) => each.threadId === threadId && each.sentAt >= receivedAt)
  const horizon = sent.length < page.limit ? 0 : (sent.at(-1)?.sentAt ?? 0)
  return mails.filter((mail) => isQuestion(mail) && mail.receivedAt >= horizon && !isAnswered(mail))
}
