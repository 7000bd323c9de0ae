const MiB = 1024 * 1024

/** The bounds on relaying and on WebSockets. `docs/reach.md` says what happens past each. */
export const REACH_LIMITS = {
  relaySlots: 128,
  relayCircuits: 1024,
  circuitsPerPeer: 128,
  relayUnsentBytes: 256 * MiB,
  relaysPerNode: 2,
  addressesPerRelay: 3,
  webSocketMessageBytes: 16 * MiB,
} as const
