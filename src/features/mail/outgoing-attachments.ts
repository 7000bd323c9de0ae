// The files of outgoing mail. Those that do not fit inside it are copied, and shared with its recipient.
import { env } from '../../core/env.js'
import { SealingBuffer } from '../../protocol/alf/sealing-buffer.js'
import type { AlfAttachment } from '../../protocol/alf/types.js'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { urlOf } from '../../protocol/file-reference.js'
import { LIMITS } from '../../protocol/limits.js'
import { piecesOf } from '../../store/file-pieces.js'
import { LocalFile } from '../transfer/files/local-file.js'
import type { FileInfo, Watch } from '../transfer/files/reports.js'
import type { Share, Shares } from '../transfer/files/shares.js'
import type { MailParts } from './parts.js'
import type { SentMail } from './reports.js'

/** At level 2, to which any mail may be raised, a file is in base64 twice. */
const ENCRYPTED_GROWTH = 4 / 3
const BASE64_GROWTH = 4 / 3
/** For the header, the signatures, and what steps add. */
const SPARE_BYTES = 16_384

/** A file that will be sent either inline or by reference. `source` is its path, or its bytes. */
export type AttachedFile = Pick<AlfAttachment, 'filename' | 'content_type'> & { source: string | Buffer }

/** A mail's attachments, ready to be sealed. */
export interface PreparedAttachments {
  attachments: AlfAttachment[]
  /** If it is set, it has the inline files, and their `data` are its placeholders. */
  buffer?: SealingBuffer
  copies: { shareId: string; draft: FileInfo }[]
}

type Parts = Pick<MailParts, 'key' | 'warn' | 'stopping' | 'files' | 'outbox'>

export class OutgoingAttachments {
  readonly #parts: Parts
  readonly #shares: Shares

  constructor(parts: Parts) {
    this.#parts = parts
    this.#shares = parts.files.shares
  }

  /**
   * The smallest files go inline, as many as fit beside `textBytes`. Call `discard` with the result.
   * With `asText`, each has its base64 as a string, which a custom step can read.
   * @throws {RookeryError} `too_large` if some do not fit, and the recipient cannot fetch from the mesh.
   */
  async prepare(
    given: (AlfAttachment | AttachedFile)[],
    { textBytes, isOnMesh, asText }: { textBytes: number; isOnMesh: boolean; asText: boolean },
    watch: Watch,
  ): Promise<PreparedAttachments> {
    // A recipient outside the mesh cannot fetch a reference, so anything that might fit goes inline.
    const room = isOnMesh
      ? (LIMITS.mailSendBytes / ENCRYPTED_GROWTH - textBytes - SPARE_BYTES) / BASE64_GROWTH
      : LIMITS.mailSendBytes / BASE64_GROWTH
    const tooLarge = await exceeding(given.filter(isFile), room)
    if (tooLarge.length > 0 && !isOnMesh) {
      throw new RookeryError(
        'too_large',
        `${tooLarge[0]?.filename} does not fit in the mail, and an agent that is reached by URL cannot fetch it from this node. Put it on a web server, and send it with --reference.`,
      )
    }
    const prepared: PreparedAttachments = { attachments: [], copies: [] }
    try {
      for (const each of given) {
        if (!isFile(each)) prepared.attachments.push(each)
        else if (tooLarge.includes(each)) await this.#refer(each, prepared, watch)
        else await inline(each, prepared)
      }
      return asText ? withText(prepared) : prepared
    } catch (error) {
      await this.discard(prepared)
      throw error
    }
  }

  /** Shares the copies before `enqueue` lets the mail leave, and withdraws them if that fails. */
  async share(
    { copies }: PreparedAttachments,
    { id: mailId, to }: SentMail,
    enqueue: () => Promise<void>,
  ): Promise<void> {
    const expiresAt = env.now() + LIMITS.attachmentKeptMs
    try {
      for (const { shareId, draft } of copies)
        await this.#shares.keep(draft, [{ id: shareId, to, mailId, expiresAt }])
      await enqueue()
    } catch (error) {
      await this.#shares.withdraw(copies.flatMap(({ shareId }) => this.#shares.get(shareId) ?? []))
      throw error
    }
    if (copies.length > 0) this.#sweepIfFailed(mailId)
  }

  async discard({ buffer, copies }: PreparedAttachments): Promise<void> {
    buffer?.release()
    for (const { draft } of copies) await this.#shares.discard(draft)
  }

  withdraw(mailIds: string[]): Promise<unknown> {
    return this.#shares.withdraw(
      this.#shares.all().filter(({ mailId }) => mailId && mailIds.includes(mailId)),
    )
  }

  /** Call it at the start. It withdraws any share whose mail a crash kept from being stored. */
  async resume(): Promise<void> {
    const shares = this.#shares.all()
    await this.#shares.withdraw(shares.filter(({ mailId }) => mailId && !this.#parts.outbox.get(mailId)))
    for (const mailId of new Set(shares.flatMap(({ mailId }) => mailId ?? []))) this.#sweepIfFailed(mailId)
    this.sweep()
  }

  /** Withdraws the shares that have expired, and those of refused mail. A mail that timed out may have arrived. */
  sweep(): void {
    const isSpent = ({ mailId, expiresAt }: Share): boolean => {
      const { state, reason } = (mailId && this.#parts.outbox.get(mailId)) || {}
      return (expiresAt ?? Infinity) <= env.now() || (state === 'failed' && reason !== 'expired')
    }
    this.#shares
      .withdraw(this.#shares.all().filter(isSpent))
      .catch((error) =>
        this.#parts.warn(`Cannot remove attachments that are no longer needed: ${messageOf(error)}`),
      )
  }

  #sweepIfFailed(mailId: string): void {
    const { outbox, stopping } = this.#parts
    if (!outbox.get(mailId)) return
    outbox
      .untilState(mailId, 'delivered', { signal: stopping })
      .then(({ state }) => state === 'failed' && this.sweep())
      .catch(() => {})
  }

  async #refer(
    { source, ...names }: AttachedFile,
    prepared: PreparedAttachments,
    watch: Watch,
  ): Promise<void> {
    const draft = await this.#shares.draft(source, watch)
    const shareId = env.randomUUID()
    const url = urlOf({ holder: this.#parts.key.identity.did, shareId })
    const { digest, size } = draft
    prepared.copies.push({ shareId, draft })
    prepared.attachments.push({ ...names, transfer: 'reference', url, digest, size_bytes: size })
  }
}

function isFile(attachment: AlfAttachment | AttachedFile): attachment is AttachedFile {
  return 'source' in attachment
}

/** The files that are left over once the smallest have filled `room`. */
async function exceeding(files: AttachedFile[], room: number): Promise<AttachedFile[]> {
  const sized = await Promise.all(
    files.map(async (file) => {
      const { source } = file
      const size =
        typeof source === 'string' ? await LocalFile.with(source, async ({ size }) => size) : source.length
      return { file, size }
    }),
  )
  let total = 0
  return sized
    .sort((a, b) => a.size - b.size)
    .flatMap(({ file, size }) => {
      total += size
      return total > room ? file : []
    })
}

async function inline({ source, ...names }: AttachedFile, prepared: PreparedAttachments): Promise<void> {
  prepared.buffer ??= new SealingBuffer()
  const { data, size } = await prepared.buffer.add(typeof source === 'string' ? piecesOf(source) : [source])
  prepared.attachments.push({ ...names, transfer: 'inline', data, size_bytes: size })
}

function withText({ buffer, attachments, copies }: PreparedAttachments): PreparedAttachments {
  const text = buffer?.expand(JSON.stringify(attachments)).toString()
  buffer?.release()
  return { attachments: text ? JSON.parse(text) : attachments, copies }
}
