// Serves this agent's shared files, and gets those of others.

import { unlessAborted } from '../../../core/async/deadline.js'
import { KeyedMutex } from '../../../core/async/mutex.js'
import type { Core } from '../../../core/core.js'
import type { Frames } from '../../../core/network.js'
import { demandKeyOf } from '../../../protocol/alf/did.js'
import { RookeryError } from '../../../protocol/errors.js'
import type { FileReference } from '../../../protocol/file-reference.js'
import { identityIn } from '../../../protocol/identity.js'
import { LIMITS } from '../../../protocol/limits.js'
import { connectTo } from '../connect.js'
import { Download, type DownloadRequest, partialPathOf, type WithSource } from './download.js'
import { askFor, askToRelease, FILE_PROTOCOL, releaseShare, serveFile } from './protocol.js'
import type { ReceivedFile, Watch } from './reports.js'
import { Shares } from './shares.js'
import { withSharedFile } from './source.js'

type Parts = Pick<Core, 'key' | 'home' | 'store' | 'network' | 'finder'>

export class FileService {
  readonly shares: Shares
  readonly #parts: Parts
  readonly #did: string
  /** The downloads that are running, by the path of their partial files. */
  readonly #downloads = new KeyedMutex()

  constructor(parts: Parts) {
    this.#parts = parts
    this.#did = parts.key.identity.did
    this.shares = new Shares(parts.home, parts.store)
  }

  /** Call it before the mesh listens. */
  async serve(): Promise<void> {
    await this.shares.load()
    await this.#parts.network.streams.handle(FILE_PROTOCOL, async (frames) => {
      const reader = identityIn(frames.peer)?.did
      if (reader) await serveFile(frames, this.shares, { holder: this.#did, reader })
    })
  }

  /** A second call for the same file and place waits for the first. */
  async get(request: DownloadRequest, watch: Watch): Promise<ReceivedFile> {
    const path = partialPathOf(request, this.#did)
    const mustWait = this.#downloads.isBusy(path)
    if (!mustWait && this.#downloads.size >= LIMITS.fileDownloads)
      throw new RookeryError('busy', `${LIMITS.fileDownloads} files are on their way. Wait for one of them.`)
    const getting = this.#downloads.run(path, () => {
      watch.signal.throwIfAborted()
      return new Download(request, path, this.#sourceFor(request, watch.signal), watch).run()
    })
    return mustWait ? unlessAborted(getting, watch.signal) : getting
  }

  /** Tells the sender of an attachment that its copy can go. If this is lost, the share expires. */
  async release({ holder, shareId }: FileReference): Promise<void> {
    if (holder === this.#did) return releaseShare(this.shares, shareId, holder)
    await this.#parts.network.streams
      .open(demandKeyOf(holder).peerId, FILE_PROTOCOL, (frames) => askToRelease(frames, shareId))
      .catch(() => {})
  }

  /** Its callers have been cancelled by now. This waits until their files are closed. */
  async stop(): Promise<void> {
    await this.#downloads.untilDone()
  }

  #sourceFor({ from, digest }: DownloadRequest, signal: AbortSignal): WithSource {
    if (from === this.#did)
      return (use): Promise<void> => withSharedFile(this.shares, { holder: from, reader: from, digest }, use)
    return async (use): Promise<void> => {
      await connectTo(this.#parts.finder, from, signal)
      const talk = async (frames: Frames): Promise<void> => use(await askFor(frames, from, digest))
      await this.#parts.network.streams
        .open(demandKeyOf(from).peerId, FILE_PROTOCOL, talk, signal)
        .catch((cause) => {
          if (cause instanceof RookeryError) throw cause
          throw new RookeryError('unreachable', `The link to ${from} failed.`, { cause })
        })
    }
  }
}
