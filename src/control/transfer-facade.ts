import { realpath } from 'node:fs/promises'
import { sep } from 'node:path'
import { expandLeadingFolder } from '../core/home/expansion.js'
import type { FileProgress } from '../features/transfer/files/reports.js'
import { ByteStream } from '../features/transfer/streams/byte-stream.js'
import { cancelled, RookeryError } from '../protocol/errors.js'
import type { Warn } from '../protocol/unknown-options.js'
import { withOptionChecks } from './known-options.js'
import type { Attached, Link } from './link.js'
import type { InputOf, OperationName, ResultOf } from './operations.js'
import type { AgentStream, Files, ProgressOptions, StreamListener, Streams } from './transfer-interface.js'

/** `closing` aborts when the owner of the link closes it, which destroys the streams that came through it. */
export function streamsOver(link: Link, closing: AbortSignal, warn?: Warn): Streams {
  const open = new Set<AgentStream>()
  closing.addEventListener('abort', () => {
    for (const stream of open) stream.destroy()
  })

  function adopt({ conduit, peer }: Attached): AgentStream {
    const stream = new ByteStream(conduit, peer)
    open.add(stream.once('close', () => open.delete(stream)))
    if (!closing.aborted) return stream
    stream.destroy()
    throw cancelled()
  }

  async function listen({ allow }: { allow: string[] }): Promise<StreamListener> {
    const stop = new AbortController()
    let listening!: Promise<unknown>
    const id = await new Promise<number>((resolve, reject) => {
      listening = link
        .call('streams.listen', { allow }, stop.signal, (notice) => resolve(notice as number))
        .catch(reject)
    })
    const accept: StreamListener['accept'] = async ({ signal } = {}) =>
      adopt(await link.attach('streams.accept', { listener: id }, signal))
    const close = async (): Promise<void> => {
      stop.abort()
      await listening
    }
    const listener: StreamListener = {
      accept,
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
    return withOptionChecks(listener, { accept: { 0: { signal: true } } }, warn)
  }

  return {
    open: async (agent, { waitMs, signal } = {}) =>
      adopt(await link.attach('streams.open', { agent, waitMs }, signal)),
    listen,
  }
}

export function filesOver(link: Link): Files {
  return {
    share: async (path, { to, copy, ...watching }) =>
      callWatching(link, 'files.share', { path: await sourcePathOf(path), to: [to].flat(), copy }, watching),
    get: async (digest, { from, out, overwrite, maxBytes, ...watching }) =>
      callWatching(link, 'files.get', { digest, from, out: absolute(out), overwrite, maxBytes }, watching),
    list: () => link.call('files.list', {}),
    unshare: (digest, options) => link.call('files.unshare', { ...options, digest }),
  }
}

/** Links are followed here, since some, such as `/dev/stdin`, lead elsewhere for the node. It reports what is missing. */
export function sourcePathOf(path: string): Promise<string> {
  const given = absolute(path)
  return realpath(given).catch(() => given)
}

function absolute(path: string): string {
  if (typeof path !== 'string' || path === '' || path.endsWith(sep))
    throw new RookeryError('invalid_input', `Expected the path of a file, and got ${JSON.stringify(path)}.`)
  return expandLeadingFolder(path, 'path')
}

/** Keeps an error in the caller's `onProgress` out of the link, which other calls share. */
export async function callWatching<Name extends OperationName>(
  link: Link,
  name: Name,
  input: InputOf<Name>,
  { onProgress, signal }: ProgressOptions,
): Promise<ResultOf<Name>> {
  if (!onProgress) return link.call(name, input, signal)
  const fault = new AbortController()
  const notice = (progress: unknown): void => {
    try {
      onProgress(progress as FileProgress)
    } catch (error) {
      fault.abort(error)
    }
  }
  return link
    .call(name, input, AbortSignal.any([fault.signal, ...(signal ? [signal] : [])]), notice)
    .finally(() => fault.signal.throwIfAborted())
}
