import { mkdir, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { pathIn } from '../../core/home/paths.js'
import { safeNames } from '../../protocol/alf/filenames.js'
import type { AlfAttachment } from '../../protocol/alf/types.js'
import { sha256Hex } from '../../protocol/hash.js'
import { flushFolder, replaceFile } from '../../store/durable-file.js'
import type { Attachment } from './reports.js'

/** As it is stored. `file` is relative to the attachments folder, so that a home can be moved. */
export type StoredAttachment = Omit<Attachment, 'path'> & { file: string }

/**
 * Writes out the inline files of a message. Each message has a folder that follows from its `name`,
 * so one that arrives again after a crash overwrites only itself. `path` from the wire is ignored.
 */
export async function importAttachments(
  home: string,
  name: string,
  attachments: AlfAttachment[],
): Promise<StoredAttachment[]> {
  const names = safeNames(attachments.map(({ filename }) => filename))
  const stored: StoredAttachment[] = []
  for (const [index, attachment] of attachments.entries()) {
    const { filename, content_type, transfer, data, url, digest, size_bytes } = attachment
    const file = `${sha256Hex(name).slice(0, 24)}/${names[index]}`
    const common = { filename, contentType: content_type, file, size: size_bytes ?? null }
    const bytes = transfer === 'inline' && typeof data === 'string' ? Buffer.from(data, 'base64') : undefined
    if (bytes && bytes.length === (size_bytes ?? bytes.length)) {
      await replaceFile(await preparePath(home, file), bytes)
      stored.push({ ...common, state: 'imported', size: bytes.length })
    } else if (transfer === 'reference' && url && digest) {
      stored.push({ ...common, state: 'reference', url, digest })
    } else {
      stored.push({ ...common, state: 'missing' })
    }
  }
  return stored
}

/** With any download that was cut short. */
export async function removeAttachments(home: string, [first]: StoredAttachment[]): Promise<void> {
  if (first)
    await rm(dirname(join(pathIn(home, 'attachments'), first.file)), { recursive: true, force: true })
}

export async function preparePath(home: string, file: string): Promise<string> {
  const root = pathIn(home, 'attachments')
  const path = join(root, file)
  if (await mkdir(dirname(path), { recursive: true, mode: 0o700 }))
    await Promise.all([root, home].map(flushFolder))
  return path
}

export function attachmentOf(home: string, { file, ...attachment }: StoredAttachment): Attachment {
  return {
    ...attachment,
    path: attachment.state === 'imported' ? join(pathIn(home, 'attachments'), file) : null,
  }
}
