export type { Groups } from './control/group-interface.js'
export type {
  Channels,
  FollowOptions,
  Hooks,
  Inbox,
  Peers,
  PostOptions,
  ReadOptions,
  SearchOptions,
} from './control/interface.js'
export type { Polls, Tasks, WaitOptions } from './control/ledger-interface.js'
export type { Mailer } from './control/mail-interface.js'
export type { Bridges, DirectMessages, Vaults } from './control/swarmrelay-interface.js'
export type { AgentStream, Files, StreamListener, Streams } from './control/transfer-interface.js'
export type {
  Blocking,
  ChannelStatus,
  Finding,
  ImportReport,
  JoinOptions,
  Peer,
  Resolver,
} from './core/reports.js'
export type { Bridge, NostrLink } from './features/bridges/reports.js'
export type { Conversation, Secret } from './features/dms/reports.js'
export type { Group, GroupMessage, GroupPost } from './features/groups/reports.js'
export type { Hook, HookOptions } from './features/hooks/reports.js'
export type { InboxItem, InboxPage } from './features/inbox/reports.js'
export type { Resumed } from './features/ledger/reports.js'
export type {
  AttachmentDraft,
  MailDraft,
  MailOptions,
  MailSettings,
  MailStep,
} from './features/mail/options.js'
export type { Mail, Resolution, SentMail } from './features/mail/reports.js'
export type { CastBallot, PollOptions } from './features/polls/options.js'
export type { TaskOptions } from './features/tasks/options.js'
export type { FileInfo, FileProgress, FileShare, ReceivedFile } from './features/transfer/files/reports.js'
export type { HomeOptions, LogLevel, StartOptions } from './node/options.js'
export type { Backup, Repair, Status } from './node/reports.js'
export type { AlfMessage, Card } from './protocol/alf/types.js'
export { type ErrorCode, RookeryError } from './protocol/errors.js'
export type { Identity } from './protocol/identity.js'
export type { Json } from './protocol/json.js'
export type { BallotProof, PollBundle, PollSummary, Tally } from './protocol/polls/reports.js'
export type { AuditReport } from './protocol/swarmrelay/audit.js'
export type { Entry, Envelope, SignedEntry } from './protocol/swarmrelay/envelope.js'
export type { Task, TaskStatus } from './protocol/tasks/reports.js'
export { Rookery } from './runtime/rookery.js'
