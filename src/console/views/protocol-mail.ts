// Mail that nodes write to each other, told in words. Each function gives undefined for any other mail.
import { html } from 'hono/html'
import type { Group } from '../../features/groups/reports.js'
import type { Mail } from '../../features/mail/reports.js'
import { revocationIn } from '../../protocol/alf/revocation.js'
import type { AlfMessage } from '../../protocol/alf/types.js'
import {
  INVITATION_TYPE,
  type Invitation,
  invitationIn,
  ROSTER_NOTICE_TYPE,
  rosterNoticeSchema,
} from '../../protocol/groups/invitation.js'
import { isJsonObject, type Json } from '../../protocol/json.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { invitationButtons } from './group-members.js'
import { party } from './mail-parts.js'
import { agent, href, list, words } from './parts.js'

const ANSWER_OF_STATE: Record<Exclude<Group['state'], 'invited'>, string> = {
  joining: 'This agent has accepted, and waits for the owner to admit it.',
  member: 'This agent is a member.',
  removed: 'This agent was removed from the group.',
  left: 'This agent has left the group.',
}

/** With `hasButtons`, an open invitation can be answered in place. */
export async function receivedInWords(visit: Visit, mail: Mail, hasButtons: boolean): Promise<Content> {
  const { from, verified, content, contentType, wrapped } = mail
  if (!verified) return undefined
  if (contentType === ROSTER_NOTICE_TYPE) return rosterInWords(visit, content, from)
  const revoked = wrapped[0]?.verified && revocationIn(content as AlfMessage)
  if (revoked)
    return html`<p>${agent(visit, revoked.issuer)} has revoked an attestation that it gave to ${party(visit, { from: revoked.subject, verified: true })}.</p>`
  const invitation = contentType === INVITATION_TYPE ? invitationIn(content, from) : undefined
  if (!invitation) return undefined
  const group = (await visit.link.call('groups.list', {})).find(({ id }) => id === invitation.group)
  const said = html`<p>${agent(visit, from)} invites this agent to the group ${groupName(invitation, group !== undefined)}.</p>`
  if (!group) return [said, list([], 'This invitation was declined, or is no longer open.')]
  if (group.state !== 'invited') return [said, list([], ANSWER_OF_STATE[group.state])]
  return [said, hasButtons && invitationButtons(group)]
}

/** The type of a sent mail is not kept, so its form decides. */
export function sentInWords(visit: Visit, content: Json): Content {
  const invitation = invitationIn(content, visit.status.did)
  return invitation
    ? html`<p>An invitation to the group ${groupName(invitation, true)}.</p>`
    : rosterInWords(visit, content, visit.status.did)
}

function groupName({ group, name }: Invitation, isKnown: boolean): Html {
  return html`<b>${isKnown ? html`<a href="${href('group', { id: group })}">${words(name)}</a>` : words(name)}</b>`
}

/** An agent that is no longer a member is told of no members. */
function rosterInWords(visit: Visit, content: Json, relay: string): Content {
  const roster =
    isJsonObject(content) && content.group === relay && rosterNoticeSchema.safeParse(content).data
  if (!roster) return undefined
  const group = html`<a href="${href('group', { id: relay })}">the group</a>`
  return roster.members.length === 0
    ? html`<p>The recipient of this mail is no longer a member of ${group}.</p>`
    : html`<p>The members of ${group} are now:</p>${list(
        roster.members.map((did) => agent(visit, did)),
        '',
      )}`
}
