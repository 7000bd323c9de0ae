// The layout of the store's keys. They are bytes, written here in hex.

/** The first byte of a key. In a channel's tables, its number follows, in 4 bytes. */
export const TABLE = {
  /** name → JSON */
  channels: '01',
  /** storedSeq → the entry's wire text; or the last of a run that holds none → its first, and why */
  entries: '02',
  /** reconciliation key → storedSeq and size; or, for an entry that is not wanted, its author, or the word `retracted` */
  order: '03',
  /** lower bound → count and sum of the keys up to the next span */
  spans: '04',
  /** public key → the highest sequence held */
  authors: '05',
  /** tag, NUL, storedSeq → nothing */
  tags: '06',
  /** word, NUL, the storedSeq before a block → where in that block the word occurs */
  words: '07',
  /** (the channel alone) → the storedSeq up to which words are indexed, and how many entries have gone since the index began, and the index's version */
  wordsIndexed: '08',
  /** peer → JSON */
  peers: '09',
  /** name → JSON */
  facts: '0a',
  /** channel, kind and id → JSON: the polls and tasks whose ledger this agent is */
  duties: '0b',
  /** channel → the storedSeq up to which the ledger's sequencer has read it */
  clerked: '0c',
  /** DID → JSON: the agent's newest record */
  directory: '0d',
  /** cursor → JSON */
  inbox: '0e',
  /** cursor → the message as it arrived, or nothing once the mail is deleted */
  originals: '0f',
  /** id, NUL, sender and whether it was signed → cursor */
  inboxIds: '10',
  /** cursor → true */
  unread: '11',
  /** serial number → JSON: the state of a mail that this agent sent */
  sent: '12',
  /** id → serial number */
  sentIds: '13',
  /** id or digest → JSON, and → the message, unless it is in a file: the outbox */
  outgoing: '14',
  outgoingWires: '15',
  /** DID and digest → JSON, and → the message: what is held as a mailbox */
  carried: '16',
  carriedWires: '17',
  /** Hashcash stamp → the message that spent it */
  stamps: '18',
  /** hash of issuer and signature → true */
  revocations: '19',
  /** cursor → JSON: what the inbox holds */
  notices: '1a',
  /** channel → the storedSeq up to which the inbox has read it; also the same for mail, and the last cursor */
  noticed: '1b',
  /** channel and id → JSON: the last notice of a task that this agent created or asked for */
  watchedTasks: '1c',
  /** id → JSON */
  hooks: '1d',
  /** agent id → JSON: the hub's registry; and the key of a display name → its agent's id */
  hubAgents: '1e',
  hubNames: '1f',
  /** channel → JSON; and → the storedSeq up to which the hub has judged its log */
  hubChannels: '20',
  hubMarks: '21',
  /** channel and the hub's number → the log's storedSeq and the size; and an envelope's id → its place */
  hubLines: '22',
  hubIds: '23',
  /** serial number → a poll's id and channel; and a poll's id and the hub's number → a ballot's place */
  hubPolls: '24',
  hubBallots: '25',
  /** name → a count */
  hubCounters: '26',
  /** agent id → JSON: the X25519 keys of those with whom this agent exchanges direct messages */
  dmPartners: '27',
  /** DID → JSON: where an agent takes mail over HTTP; and a DID and its name for a mail → that mail's id, or `@`, a handle and a DID → that DID */
  webAddresses: '28',
  webNames: '29',
  /** alias → JSON: the clients of this node's ALF relay */
  aliases: '2a',
  /** id → JSON; and an id and an entry's identity → true, while the bridge must not send that back */
  bridges: '2b',
  bridged: '2c',
  /** DID → JSON; and → the storedSeq up to which its channel is read, or the same for mail */
  groups: '2d',
  groupMarks: '2e',
  /** DID and cursor → JSON: where a group's message is; and DID → its newest cursor */
  groupLines: '2f',
  groupTips: '30',
  /** DID, bucket and storedSeq → that storedSeq: a group's rosters, and the messages that wait for theirs */
  groupShelves: '31',
  /** id → JSON: permission for one agent to download one file */
  shares: '40',
  /** (the channel alone) → how many storedSeqs hold no entry, and how many keys are tombstones */
  absences: '41',
  /** (nothing) → the number of the last commit */
  commits: '42',
  /** agent id → JSON */
  blocked: '43',
  /** name → JSON: what a member remembers of its team */
  teamFacts: '50',
  /** serial number → JSON: the proof of a committee */
  teamCommittees: '51',
  /** position → JSON: a block; and → its certificate */
  teamBlocks: '52',
  teamCertificates: '53',
  /** a letter, a table, a slash and a name → JSON: a row of the last snapshot */
  teamRows: '54',
  /** public key → JSON: the proof that a member was removed */
  teamRemovals: '55',
  /** a poll and what happened to it → true: the inbox has had an item for that */
  toldPolls: '56',
  /** channel → the storedSeq up to which a poll's end is no news */
  pollFloors: '57',
  /** channel → the storedSeq up to which this agent has read it */
  readPositions: '58',
  /** a random name → JSON: a range of keys whose deleted rows may still be in LevelDB's files */
  erasures: '59',
  /** channel → the storedSeq up to which retractions and corrections are applied; `|` and a channel → the same for tagging old ones */
  amended: '5a',
  /** channel, `|`, an author, `|` and an id → 1: that post may have a correction; and the channel and `|` alone, if any has */
  corrected: '5b',
  /** serial number → JSON: what a mail that this agent sent says */
  sentTexts: '5c',
  /** id → the payload of a mail in the outbox, in the clear, from which it can be sealed anew if its row has no `messageKey` */
  outgoingPayloads: '5d',
  /** DID → true: this agent has written to that one */
  correspondents: '5e',
  /** name → JSON: totals over the mail */
  mailTotals: '5f',
  /** name → JSON: an HTTP service that this agent offers */
  exposedServices: '60',
  /** DID, a space and a name → JSON: a local port for another agent's service */
  forwards: '61',
  /** an opening's tag, NUL, channel, NUL, storedSeq → that channel; and NUL alone, once every opening is here */
  openings: '70',
} as const

/** In the tables of the word index, these stand in place of a channel's number. */
export const MAIL_KEYS = { inbox: 'fffffff0', sentTexts: 'fffffff1' } as const

export const SEQ_LENGTH = 12

export function channelKeyOf(number: number): string {
  return number.toString(16).padStart(8, '0')
}

export function seqKey(storedSeq: number): string {
  return storedSeq.toString(16).padStart(SEQ_LENGTH, '0')
}

/** The storedSeq at the end of a key. */
export function seqOf(key: string): number {
  return Number.parseInt(key.slice(-SEQ_LENGTH), 16)
}

export function textKey(text: string): string {
  return Buffer.from(text).toString('hex')
}

/** The keys that extend `prefix`. No text, storedSeq or timestamp starts with the byte ff. */
export function under(prefix: string): { gte: string; lt: string } {
  return { gte: prefix, lt: `${prefix}ff` }
}

/** The keys from `first` to `last`, which end in a number of fixed length. Neither bound is itself a key, as compacting needs. */
export function around(first: string, last = first): { gte: string; lt: string } {
  return { gte: first.slice(0, -2), lt: `${last}00` }
}
