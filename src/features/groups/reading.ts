// Reads a group's messages. Removing a member can invalidate stored messages, so each is checked as it is read.
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Mode } from './mode.js'
import type { GroupMessage } from './reports.js'
import type { GroupSupervisor } from './supervisor.js'

interface Opened {
  mode: Mode
  id: string
  tip: number
}

function open(supervisor: GroupSupervisor, typed: string): Promise<Opened> {
  const { groupStore, transcripts } = supervisor.parts
  return supervisor.withLock(() => {
    const record = groupStore.find(typed)
    if (!record.accepted)
      throw new RookeryError('not_member', `Accept the invitation to ${JSON.stringify(record.name)} first.`)
    return { mode: supervisor.modeOf(record), id: record.id, tip: transcripts.tipOf(record.id) }
  })
}

/** `start` is the cursor after which come the `count` newest messages. */
export async function spanOf(
  supervisor: GroupSupervisor,
  typed: string,
  count: number,
): Promise<{ id: string; start: number; tip: number }> {
  const { mode, id, tip } = await open(supervisor, typed)
  let left = count
  for await (const [cursor, line] of supervisor.parts.transcripts.walk(id, 0, tip, true)) {
    if (left === 0) return { id, start: cursor, tip }
    if (mode.isValid(line)) left--
  }
  return { id, start: 0, tip }
}

/** Undefined if the message is no longer valid. Call `withLock` first, so that the group is up to date. */
export async function messageAt(
  supervisor: GroupSupervisor,
  id: string,
  cursor: number,
): Promise<GroupMessage | undefined> {
  const { groupStore, transcripts } = supervisor.parts
  const [record, line] = [groupStore.get(id), transcripts.lineAt(id, cursor)]
  if (!record || !line) return undefined
  const mode = supervisor.modeOf(record)
  const post = mode.isValid(line) ? await mode.messageAt(line) : undefined
  return post && { ...post, cursor }
}

/** `next` is the cursor for the page after. Large messages make a page shorter. */
export async function pageOf(
  supervisor: GroupSupervisor,
  typed: string,
  after: number,
  limit: number,
): Promise<{ messages: GroupMessage[]; next: number; more: boolean }> {
  const { mode, id, tip } = await open(supervisor, typed)
  const messages: GroupMessage[] = []
  let bytes = 0
  for await (const [cursor, line] of supervisor.parts.transcripts.walk(id, after, tip)) {
    if (!mode.isValid(line)) continue
    if (messages.length === limit || bytes > LIMITS.pageBytes)
      return { messages, next: cursor - 1, more: true }
    const post = await mode.messageAt(line)
    if (!post) continue
    messages.push({ ...post, cursor })
    bytes += JSON.stringify(post.content).length
  }
  return { messages, next: Math.max(after, tip), more: false }
}

/** Newest first, from before a cursor. Large messages make the page shorter. */
export async function newestOf(
  supervisor: GroupSupervisor,
  typed: string,
  before: number,
  limit: number,
): Promise<GroupMessage[]> {
  const { mode, id, tip } = await open(supervisor, typed)
  const last = Math.max(0, Math.min(tip, before - 1))
  const messages: GroupMessage[] = []
  let bytes = 0
  for await (const [cursor, line] of supervisor.parts.transcripts.walk(id, 0, last, true)) {
    const post = mode.isValid(line) && (await mode.messageAt(line))
    if (!post) continue
    bytes += JSON.stringify(post.content).length
    if (messages.push({ ...post, cursor }) >= limit || bytes > LIMITS.pageBytes) break
  }
  return messages
}
