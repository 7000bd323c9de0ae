// What entering a team would mean for mail, since the node would then talk to members alone.
import type { Boundary } from '../../core/boundary.js'
import type { MailParts } from './parts.js'

type Parts = Pick<MailParts, 'settings' | 'finder' | 'outbox' | 'mailbox' | 'presence'>

const messages = (count: number): string => (count === 1 ? '1 message' : `${count} messages`)

export function addMailConsequences(boundary: Boundary, parts: Parts): void {
  const { settings, finder, outbox, mailbox, presence } = parts
  const waitingOutside = (isOutsider: (did: string) => boolean): ReturnType<typeof outbox.queue.itemsFor> =>
    outbox.queue
      .stops()
      .filter(isOutsider)
      .flatMap((stop) => outbox.queue.itemsFor(stop))

  boundary.addConsequence((isOutsider) => {
    const relayed = waitingOutside(isOutsider).filter(({ depositor }) => depositor)
    const count = mailbox.countHeldFor(isOutsider) + relayed.length
    return count > 0
      ? `It holds ${messages(count)} for agents outside the team, who could no longer get that over the mesh.`
      : undefined
  })
  boundary.addConsequence((isOutsider) => {
    const { length } = waitingOutside(isOutsider).filter(({ own }) => own?.sent.state === 'queued')
    return length > 0
      ? `It has yet to send ${messages(length)} to agents outside the team, which could no longer go over the mesh.`
      : undefined
  })
  boundary.addConsequence((isOutsider) => {
    // One that it picked itself, and that is connected, holds nothing for it and is replaced by a member.
    const lost = presence.record.mailboxes
      .map(({ did }) => did)
      .filter((did) => isOutsider(did) && (settings.current.mailboxes || !finder.isConnected(did)))
    return lost.length > 0
      ? `Mail that is left at its mailboxes outside the team would not arrive: ${lost.join(', ')}.`
      : undefined
  })
  boundary.addConsequence(() => {
    const { relayUrl } = settings.current
    return relayUrl ? `Outsiders could still mail it through the ALF relay ${relayUrl}.` : undefined
  })
  boundary.addConsequence(() =>
    settings.current.alfRelay ? 'With --http, its ALF relay would go on serving outsiders.' : undefined,
  )
}
