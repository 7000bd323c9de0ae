// Reads the ids that `lines.ts` writes. A model may also give a bare number or a part of an id.
import type { Link } from '../../control/link.js'
import type { Mail } from '../../features/mail/reports.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { MAIN_CHANNEL } from '../../runtime/local-team/owner.js'
import { find } from '../tools/channels.js'

/** Eight bare digits are the start of a post's id. */
const MAIL_ID = /^(?!\d{8}$)(?:mail[_ ]?|#)?(\d{1,15})(?:\.(\d{1,3}))?$/i

export function isMailId(id: string): boolean {
  return MAIL_ID.test(id)
}

/** `attachment` counts from 1. */
export async function mailAt(
  link: Link,
  id: string,
): Promise<{ mail: Mail; attachment: number | undefined }> {
  const [, cursor, attachment] = MAIL_ID.exec(id) ?? []
  if (!cursor) {
    const message = `${JSON.stringify(id)} is not the id of a mail, such as mail_3. To answer a post, use team_post.`
    throw new RookeryError('invalid_input', message)
  }
  return {
    mail: await link.call('mail.show', { id: `#${cursor}` }),
    attachment: attachment ? Number(attachment) : undefined,
  }
}

export function postAt(link: Link, id: string, channel = MAIN_CHANNEL): Promise<Entry> {
  if (isMailId(id)) throw new RookeryError('invalid_input', `${id} is a mail. Answer it with team_mail.`)
  const slash = id.lastIndexOf('/')
  return find(link, slash === -1 ? channel : id.slice(0, slash), id.slice(slash + 1))
}

export function pollIdIn(id: string): string {
  return id.replace(/^poll_/i, '')
}
