// What each of the verifiers' threads runs. It answers batches in the order in which they come.
import { parentPort } from 'node:worker_threads'
import { isValidSignature } from '../../protocol/ed25519.js'

export type Claim = Parameters<typeof isValidSignature>

parentPort?.on('message', (claims: Claim[]) =>
  parentPort?.postMessage(claims.map((claim) => isValidSignature(...claim))),
)
