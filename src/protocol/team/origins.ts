// The two blocks that no committee certifies: a team's first, and the one with which a recovery begins an epoch.
import type { SigningKey } from '../ed25519.js'
import { sha256Hex } from '../hash.js'
import { blockAfter, type Header, type Seat } from '../record/block.js'
import { signHeader } from '../record/certificate.js'
import { recoverySeat } from '../record/committees.js'
import type { Run } from '../record/replica.js'
import { signRequest } from '../record/request.js'
import { State } from '../record/state.js'
import { RULES_VERSION } from './rules.js'

export interface Founding {
  name: string
  handle: string
  capabilities: string[]
  seat: Seat
  /** The public half. */
  recoveryKey: string
  time: number
}

/** The names are in the body, so a proof that shows the header tells a stranger none of them. */
export function firstRun(founder: SigningKey, { seat, recoveryKey, time, ...names }: Founding): Run {
  const operations = [{ ...names, rules: RULES_VERSION }]
  const { line: body } = signRequest(founder, { team: '', epoch: 0, sequence: 0, deadline: time, operations })
  const header: Header = {
    team: '',
    epoch: 0,
    term: 0,
    position: 0,
    previous: '',
    time,
    committee: 0,
    seats: [seat],
    body: sha256Hex(body),
    state: new State().digest,
    statement: recoveryKey,
  }
  return { blocks: [{ header, body }], certificate: { [seat]: signHeader(founder, header, seat) } }
}

export interface Recovery {
  /** The newest certified block within reach, and the hash of the state after it. */
  base: Header
  state: string
  epoch: number
  seat: Seat
  time: number
}

export function recoveryRun(recoveryKey: SigningKey, { base, state, epoch, seat, time }: Recovery): Run {
  const header = { ...blockAfter(base, 0, time, { state }).header, epoch, committee: 0, seats: [seat] }
  const signer = recoverySeat(recoveryKey.identity.publicKey)
  return {
    blocks: [{ header, body: '' }],
    certificate: { [signer]: signHeader(recoveryKey, header, signer) },
  }
}
