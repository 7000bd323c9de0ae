/// <reference types="node" preserve="true" />
// The library's streams and files. Both go straight between two agents, so both must be online.
// An agent is named by its DID, or by its agent id or handle if the node knows it.
import type { Duplex } from 'node:stream'
import type { FileInfo, FileProgress, FileShare, ReceivedFile } from '../features/transfer/files/reports.js'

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
