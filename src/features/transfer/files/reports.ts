// What a node reports about files. These types are public.

export interface FileInfo {
  /** `sha256:` and 64 hex digits. */
  digest: string
  size: number
  path: string
}

export interface ReceivedFile extends FileInfo {
  /** The bytes that this call fetched. After a resume they are fewer than `size`. */
  transferred: number
}

/** Permission for one agent to download one file. */
export interface FileShare extends FileInfo {
  to: string
  /** In epoch milliseconds. */
  sharedAt: number
  /** Set for an attachment, whose share ends by itself. */
  mailId: string | null
  expiresAt: number | null
}

export interface FileProgress {
  /** `hashing` reads what is on this disk: a file to share, or a download that is not yet verified. */
  phase: 'hashing' | 'receiving'
  bytes: number
  size: number
}

/** Lets the caller cancel long work on a file, and follow its progress. */
export interface Watch {
  signal: AbortSignal
  onProgress(progress: FileProgress): void
}
