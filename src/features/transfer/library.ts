/// <reference types="node" preserve="true" />
// The library's streams and files. Both go straight between two agents, so both must be online.
// An agent is named by its DID, or by its agent id or handle if the node knows it.
import { realpath } from 'node:fs/promises'
import { sep } from 'node:path'
import type { Duplex } from 'node:stream'
import { expandLeadingFolder } from '../../core/home/expansion.js'
import { type Client, withOptionChecks, withOptions } from '../../core/library/client.js'
import { cancelled, RookeryError } from '../../protocol/errors.js'
import type { FileInfo, FileProgress, FileShare, ReceivedFile } from './files/reports.js'
import type { transferOperations } from './operations.js'
import type { Attach, Attached } from './streams/attach.js'
import { ByteStream } from './streams/byte-stream.js'

/**
 * `end()` closes one direction, and `finish` means that the other program's stream holds every byte.
 * `end` is emitted only for the peer's signed close. Anything else, such as its `destroy()` or a lost
 * connection, is an `error` with the code `stream_aborted`, which follows the bytes that did arrive.
 */
export interface AgentStream extends Duplex {
  /** The other agent's DID. */
  readonly peer: string
}

export interface Streams {
  /**
   * Rejects with `not_allowed` unless the agent is listening for this one, and with `unreachable` if it is
   * offline. With `waitMs`, it keeps trying that long. `signal` cancels only the opening.
   */
  open(agent: string, options?: { waitMs?: number; signal?: AbortSignal }): Promise<AgentStream>
  /** Resolves once streams from these agents, and no others, are accepted. */
  listen(options: { allow: string[] }): Promise<StreamListener>
}

/** Iterating yields each stream as it is opened. Leaving the loop closes the listener, and closing it ends the loop. */
export interface StreamListener extends AsyncIterable<AgentStream> {
  /** The next stream. Rejects with `cancelled` once the listener is closed. */
  accept(options?: { signal?: AbortSignal }): Promise<AgentStream>
  /** Accepts no more. Streams that were taken go on. */
  close(): Promise<void>
}

export interface ProgressOptions {
  /** Called about ten times a second. If it throws, the call is cancelled and rejects with that. */
  onProgress?(progress: FileProgress): void
  signal?: AbortSignal
}

/** A digest is SHA-256 in hex, in either case, with or without `sha256:`. A relative path is the caller's. */
export interface Files {
  /**
   * Lets these agents get the file, also after a restart. It is served from where it is, and must not
   * change; with `copy`, from a copy in the home. The agents are not told, so send them the digest.
   */
  share(path: string, options: { to: string | string[]; copy?: boolean } & ProgressOptions): Promise<FileInfo>
  /**
   * Nothing is put at `out` unless it matches the digest. After any interruption, the same call fetches only
   * the rest. Rejects with `file_exists` if another file is at `out`, unless `overwrite` is set.
   */
  get(
    digest: string,
    options: { from: string; out: string; overwrite?: boolean; maxBytes?: number } & ProgressOptions,
  ): Promise<ReceivedFile>
  /** What this agent shares, with an item for each file and agent. */
  list(): Promise<FileShare[]>
  /** Withdraws a file from one agent, or from all, and ends their transfers. A unique prefix of the digest will do. */
  unshare(digest: string, options?: { agent?: string }): Promise<FileShare[]>
}

/** @internal Closing the handle destroys the streams that came through it. */
export function streamsLibrary({
  call,
  attach,
  closing,
  warn,
}: Client<typeof transferOperations> & { attach: Attach }): Streams {
  const open = new Set<AgentStream>()
  closing.addEventListener('abort', () => {
    for (const stream of open) stream.destroy()
  })

  function adopt({ transport, peer }: Attached): AgentStream {
    const stream = new ByteStream(transport, peer)
    open.add(stream.once('close', () => open.delete(stream)))
    if (!closing.aborted) return stream
    stream.destroy()
    throw cancelled()
  }

  async function listen({ allow }: { allow: string[] }): Promise<StreamListener> {
    const stop = new AbortController()
    let listening!: Promise<unknown>
    const id = await new Promise<number>((resolve, reject) => {
      listening = call('streams.listen', { allow }, stop.signal, (notice) => resolve(notice as number)).catch(
        reject,
      )
    })
    const accept: StreamListener['accept'] = async ({ signal } = {}) =>
      adopt(await attach('streams.accept', { listener: id }, signal))
    const close = async (): Promise<void> => {
      stop.abort()
      await listening
    }
    const listener: StreamListener = {
      accept: withOptions({ 0: { signal: true } }, accept),
      close,
      async *[Symbol.asyncIterator](): AsyncGenerator<AgentStream> {
        try {
          for (;;) yield await accept()
        } catch (error) {
          if (!stop.signal.aborted && !closing.aborted) throw error
        } finally {
          await close()
        }
      },
    }
    return withOptionChecks(listener, warn)
  }

  return {
    open: withOptions({ 1: { waitMs: true, signal: true } }, async (agent, { waitMs, signal } = {}) =>
      adopt(await attach('streams.open', { agent, waitMs }, signal)),
    ),
    listen: withOptions({ 0: { allow: true } }, listen),
  }
}

/** @internal */
export function filesLibrary({ call, method }: Client<typeof transferOperations>): Files {
  const progress = { onProgress: true, signal: true } as const
  return {
    share: withOptions(
      { 1: { to: true, copy: true, ...progress } },
      async (path, { to, copy, ...options }) => {
        const input = { path: await sourcePathOf(path), to: [to].flat(), copy }
        return watching(options, (...watch) => call('files.share', input, ...watch))
      },
    ),
    get: withOptions(
      { 1: { from: true, out: true, overwrite: true, maxBytes: true, ...progress } },
      async (digest, { from, out, overwrite, maxBytes, ...options }) => {
        const input = { digest, from, out: absolute(out), overwrite, maxBytes }
        return watching(options, (...watch) => call('files.get', input, ...watch))
      },
    ),
    list: method('files.list'),
    unshare: method('files.unshare', ['digest']),
  }
}

/** @internal Links are followed here, since some, such as `/dev/stdin`, lead elsewhere for the node. It reports what is missing. */
export function sourcePathOf(path: string): Promise<string> {
  const given = absolute(path)
  return realpath(given).catch(() => given)
}

function absolute(path: string): string {
  if (typeof path !== 'string' || path === '' || path.endsWith(sep))
    throw new RookeryError('invalid_input', `Expected the path of a file, and got ${JSON.stringify(path)}.`)
  return expandLeadingFolder(path, 'path')
}

/** @internal Makes a call that reports progress. If `onProgress` throws, only this call fails, and not the link. */
export async function watching<Result>(
  { onProgress, signal }: ProgressOptions,
  call: (signal?: AbortSignal, onNotice?: (notice: unknown) => void) => Promise<Result>,
): Promise<Result> {
  if (!onProgress) return call(signal)
  const fault = new AbortController()
  const notice = (progress: unknown): void => {
    try {
      onProgress(progress as FileProgress)
    } catch (error) {
      fault.abort(error)
    }
  }
  const either = AbortSignal.any([fault.signal, ...(signal ? [signal] : [])])
  return call(either, notice).finally(() => fault.signal.throwIfAborted())
}
