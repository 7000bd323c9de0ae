// Members' names in what a command prints.
import { MemberNames } from '../prose/names.js'
import { isJsonObject } from '../protocol/json.js'

/** A command talks to one node, so all its views share these. The shell keeps them current. */
export const names = new MemberNames()

/** The members of a result that hold an agent, each with the member that `--json` adds for its name. */
const NAME_BESIDE = Object.entries({
  sender: 'senderName',
  from: 'fromName',
  to: 'toName',
  owner: 'ownerName',
  creator: 'creatorName',
  creatorId: 'creatorName',
  claimedBy: 'claimedByName',
  agentId: 'agentName',
  peerId: 'agentName',
})
/** The members of an inbox item that hold a result of their own. */
const PARTS_OF_ITEM = ['entry', 'mail', 'message', 'poll', 'task']

/** Adds a name beside each member of the team in a result. It never looks into what an agent wrote or signed. */
export function withNames(result: unknown): unknown {
  // A result with a `did` describes an agent, and has its name already. One that is not verified could name anyone.
  if (!isJsonObject(result) || 'did' in result || result.verified === false) return result
  const named: Record<string, unknown> = { ...result }
  const ids = isJsonObject(result.envelope) ? { sender: result.senderPublicKey } : result
  for (const [member, beside] of NAME_BESIDE) {
    const id: unknown = Reflect.get(ids, member)
    if (typeof id === 'string') named[beside] ??= names.of(id)
  }
  if ('kind' in result && 'cursor' in result)
    for (const part of PARTS_OF_ITEM) named[part] = withNames(result[part])
  return named
}
