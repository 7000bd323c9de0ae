// Fetches the attachments that a mail only refers to.
import { RookeryError } from '../../protocol/errors.js'
import { digestSchema, referenceIn } from '../../protocol/file-reference.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Watch } from '../transfer/files/reports.js'
import { download } from './download.js'
import { preparePath, removeAttachments, type StoredAttachment } from './incoming-attachments.js'
import type { MailParts } from './parts.js'
import type { Mail } from './reports.js'

type Parts = Pick<MailParts, 'home' | 'store' | 'files' | 'inbox'>

/** Fetches those that are not yet here. One that fails stops no other. */
export async function fetchAttachments(
  parts: Parts,
  { cursor, attachments }: Mail,
  { filename, allowPrivate }: { filename?: string; allowPrivate: boolean },
  watch: Watch,
): Promise<Mail> {
  const { home, inbox, files } = parts
  const isWanted = (name: string): boolean => filename === undefined || name === filename
  if (!attachments.some((each) => each.url && isWanted(each.filename)))
    throw new RookeryError('not_found', 'This mail has no such attachment by reference.')
  const failures: unknown[] = []
  for (const [index, attachment] of inbox.stored(cursor).attachments.entries()) {
    if (attachment.state !== 'reference' || !isWanted(attachment.filename)) continue
    const length = await fetchOne(parts, attachment, allowPrivate, watch).catch((error) => {
      failures.push(error)
    })
    // The mail may have been deleted meanwhile.
    if (!inbox.at(cursor)) await removeAttachments(home, [attachment])
    if (length === undefined) continue
    await inbox.noteFetched(cursor, index, length)
    const reference = referenceIn(attachment.url ?? '')
    if (reference) await files.release(reference)
  }
  if (failures.length > 0) throw failures[0]
  return inbox.mailOf(inbox.stored(cursor))
}

/** Resolves to the file's size. */
async function fetchOne(
  { home, store, files }: Parts,
  { url = '', digest = '', size, file }: StoredAttachment,
  allowPrivate: boolean,
  watch: Watch,
): Promise<number> {
  const shortage = store.quota.limitBytes > 0 && store.quota.shortage(size ?? 0)
  if (shortage) throw shortage
  const path = await preparePath(home, file)
  const reference = referenceIn(url)
  if (!reference) return download({ url, digest, size, path, allowPrivate, signal: watch.signal })
  const { data } = digestSchema.safeParse(digest)
  if (!data) throw new RookeryError('fetch_failed', 'Only a sha256 digest can name a file on the mesh.')
  const order = { digest: data, from: reference.holder, out: path, overwrite: true }
  return (await files.get({ ...order, maxBytes: size ?? LIMITS.fetchedBytes }, watch)).size
}
