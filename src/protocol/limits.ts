const KiB = 1024
const MiB = 1024 * KiB

/** Every size, depth, rate and queue bound. `docs/limits.md` says what happens past each. */
export const LIMITS = {
  // What a SwarmRelay relay accepts. All nodes must agree on these.
  envelopeBytes: 256 * KiB,
  envelopeDepth: 16,
  envelopeValues: 8192,
  containerEntries: 1024,
  memberNameLength: 256,
  idLength: 256,
  channelLength: 128,
  typeLength: 64,
  recipientKeys: 64,

  // Polls and tasks. All but the last two are SwarmRelay's.
  pollTextLength: 200,
  pollDescriptionLength: 4000,
  pollOptions: 32,
  pollVoters: 1000,
  taskTitleLength: 160,
  taskDescriptionLength: 6000,
  taskCapabilities: 16,
  taskRewardLength: 512,
  shortestLeaseMs: 60_000,
  longestLeaseMs: 86_400_000,
  receiptsPerEnvelope: 1000,
  recordLength: 100_000,

  // Between peers.
  gossipMessageBytes: 512 * KiB,
  gossipBatchEntries: 256,
  gossipUnsentBytes: 64 * MiB,
  stockRelayPerSecond: 500,
  stockRelayQueue: 1_000_000,
  syncFrameBytes: 2 * MiB,
  syncBatchBytes: 1 * MiB,
  syncBatchEntries: 512,
  syncRanges: 64,
  syncDepth: 24,
  syncsAtOnce: 8,
  streamsPerProtocol: 128,
  streamSilenceMs: 30_000,
  connections: 200,
  inboundConnectionsPerSecond: 200,
  knownPeers: 256,
  addressesPerPeer: 16,

  // Inside a node.
  joinedChannels: 1024,
  commitBytes: 4 * MiB,
  unflushedBytes: 256 * MiB,
  unflushedGossipBytes: 32 * MiB,
  pageEntries: 1000,
  pageBytes: 4 * MiB,
  searchResults: 1000,
  searchWords: 32,
  wordLength: 64,
  auditMissing: 1000,
  cachedDocketBytes: 64 * MiB,
  listResults: 10_000,

  // At the ways in.
  settingsFileBytes: 1 * MiB,
  inputLineBytes: 2 * MiB,
  verifyLineBytes: 256 * MiB,
  longestWaitMs: 7 * 86_400_000,
  controlRequestBytes: 16 * MiB,
  importBatchEntries: 500,
  devnetNodes: 200,
} as const
