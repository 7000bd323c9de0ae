export type {
  Channels,
  FollowOptions,
  PostOptions,
  ReadOptions,
  SearchOptions,
} from './core/channels/library.js'
export type {
  Blocking,
  ChannelStatus,
  Finding,
  ImportReport,
  JoinOptions,
  Peer,
  Resolver,
} from './core/reports.js'
export type { Bridges } from './features/bridges/library.js'
export type { Bridge, NostrLink } from './features/bridges/reports.js'
export type { DirectMessages, Vaults } from './features/dms/library.js'
export type { Conversation, Secret } from './features/dms/reports.js'
export type { Groups } from './features/groups/library.js'
export type { Group, GroupMessage, GroupPost } from './features/groups/reports.js'
export type { Hooks } from './features/hooks/library.js'
export type { Hook, HookOptions } from './features/hooks/reports.js'
export type { Inbox } from './features/inbox/library.js'
export type { InboxItem, InboxPage } from './features/inbox/reports.js'
export type { Kv } from './features/kv/library.js'
export type { KvChange, KvEntry } from './features/kv/reports.js'
export type { WaitOptions } from './features/ledger/library.js'
export type { Resumed } from './features/ledger/reports.js'
export type { HeldLock, Locks } from './features/locks/library.js'
export type { Lock } from './features/locks/reports.js'
export type { Mailer } from './features/mail/library.js'
export type {
  AttachmentDraft,
  MailDraft,
  MailOptions,
  MailQuery,
  MailSettings,
  MailStep,
} from './features/mail/options.js'
export type { Mail, Resolution, SentMail } from './features/mail/reports.js'
export type { Polls } from './features/polls/library.js'
export type { CastBallot, PollOptions } from './features/polls/options.js'
export type { Services } from './features/services/library.js'
export type { ExposedService, Forward } from './features/services/reports.js'
export type { Tasks } from './features/tasks/library.js'
export type { TaskHandler, TaskOptions, WorkOptions } from './features/tasks/options.js'
export type { Agents, Teams } from './features/team/library.js'
export type { Agent, OfferedService, Team, TeamMember, Ticket } from './features/team/reports.js'
export type { FileInfo, FileProgress, FileShare, ReceivedFile } from './features/transfer/files/reports.js'
export type { AgentStream, Files, StreamListener, Streams } from './features/transfer/library.js'
export type { Peers } from './node/library.js'
export type { HomeOptions, LogLevel, StartOptions } from './node/options.js'
export type { Backup, Repair, Status } from './node/reports.js'
export type { AlfMessage, Card } from './protocol/alf/types.js'
export { type ErrorCode, RookeryError } from './protocol/errors.js'
export type { Identity } from './protocol/identity.js'
export type { Json } from './protocol/json.js'
export type { BallotProof, PollBundle, PollSummary, Tally } from './protocol/polls/reports.js'
export type { AuditReport } from './protocol/swarmrelay/audit.js'
export type { Entry, Envelope, SignedEntry } from './protocol/swarmrelay/envelope.js'
export type { QueueStats, Task, TaskStatus } from './protocol/tasks/reports.js'
export { Rookery } from './runtime/rookery.js'
