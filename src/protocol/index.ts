// `rookery/protocol`: the verifiers. They need no node, no home and no network.
export { type Identity, identityOf } from './identity.js'
export type { Json } from './json.js'
export { type BundleVerdict, verifyBundle } from './polls/bundle.js'
export { verifyProof } from './polls/proof.js'
export type { BallotProof, PollBundle, Tally } from './polls/reports.js'
export { canonicalJson } from './swarmrelay/canonical.js'
export type { Entry, Envelope, SignedEntry } from './swarmrelay/envelope.js'
export { type Verdict, verifyEntry } from './swarmrelay/verify.js'
