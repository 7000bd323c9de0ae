import type { MailRefusalReason } from './alf/refusal.js'
import type { LedgerRefusal } from './ledger/reports.js'

/** Why an envelope was refused. */
export type RefusalReason =
  | 'malformed'
  | 'too_large'
  | 'too_deep'
  | 'checksum_mismatch'
  | 'sender_mismatch'
  | 'bad_signature'
  | 'encryption_required'
  | 'invalid_encryption_metadata'
  | 'wrong_channel'
  | 'expired'
  | 'unwanted_author'

/** Bad input from a peer is routine, so it is a value and not an exception. */
export interface Refusal {
  reason: RefusalReason
  message: string
}

export type ErrorCode =
  | RefusalReason
  | LedgerRefusal
  | MailRefusalReason
  | 'already_in_team'
  | 'already_running'
  | 'already_yours'
  | 'ambiguous_id'
  | 'budget_spent'
  | 'cancelled'
  | 'dependency_failed'
  | 'digest_mismatch'
  | 'disk_full'
  | 'fetch_failed'
  | 'file_changed'
  | 'file_error'
  | 'file_exists'
  | 'hook_unverified'
  | 'incomplete_record'
  | 'internal'
  | 'invalid_config'
  | 'invalid_input'
  | 'invalid_key'
  | 'invalid_poll'
  | 'invalid_record'
  | 'invalid_ticket'
  | 'key_conflict'
  | 'key_exists'
  | 'last_admin'
  | 'last_seat'
  | 'ledger_fault'
  | 'limit_exceeded'
  | 'listen_failed'
  | 'lock_held'
  | 'locked'
  | 'name_taken'
  | 'needs_consent'
  | 'needs_team'
  | 'no_key'
  | 'no_quorum'
  | 'not_admin'
  | 'not_found'
  | 'not_holder'
  | 'not_ledger'
  | 'not_member'
  | 'not_owner'
  | 'not_running'
  | 'outcome_unknown'
  | 'quota_exceeded'
  | 'record_conflict'
  | 'stale_cursor'
  | 'stale_token'
  | 'store_damaged'
  | 'store_failed'
  | 'store_too_new'
  | 'stream_aborted'
  | 'task_cancelled'
  | 'task_failed'
  | 'task_waiting'
  | 'ticket_expired'
  | 'ticket_revoked'
  | 'ticket_spent'
  | 'timeout'
  | 'unknown_channel'
  | 'unreachable'
  | 'unsupported_platform'
  | 'upgrade_needed'
  | 'version_mismatch'
  | 'wrong_swarm_key'

/** The one error that Rookery throws. Programs test `code`; `message` is for people. */
export class RookeryError extends Error {
  override readonly name = 'RookeryError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options)
    this.code = code
  }
}

/** An error as it crosses a process boundary. */
export interface ErrorReport {
  code: ErrorCode
  message: string
}

export function cancelled(): RookeryError {
  return new RookeryError('cancelled', 'The call was cancelled.')
}

export function stopped(): RookeryError {
  return new RookeryError('not_running', 'The node has stopped.')
}

export function isRefusal<Value extends object>(value: Value): value is Extract<Value, { reason: string }> {
  return 'reason' in value
}

/** For `catch`, where it is no fault that there is no such thing. */
export function unlessNotFound(error: unknown): undefined {
  if (codeOf(error) !== 'not_found') throw error
  return undefined
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** The `code` of an error from Node or a library, if it has one. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined
}

export function asRookeryError(error: unknown): RookeryError {
  if (error instanceof RookeryError) return error
  const fromSystem = error instanceof Error && 'syscall' in error
  return new RookeryError(fromSystem ? 'file_error' : 'internal', messageOf(error), { cause: error })
}

export function reportOf(error: unknown): ErrorReport {
  const { code, message } = asRookeryError(error)
  return { code, message }
}
