// Reads this member's copy of the record from its disk.
import { codeOf } from '../../../protocol/errors.js'
import { type Block, follows } from '../../../protocol/record/block.js'
import { CommitteeHistory } from '../../../protocol/record/committees.js'
import { Replica } from '../../../protocol/record/replica.js'
import { ARCHIVE_MARK } from '../../../protocol/record/state.js'
import { TeamRules } from '../../../protocol/team/rules.js'
import type { RecordStorage } from './storage.js'

export interface Loaded {
  replica: Replica<TeamRules>
  /** The blocks that have no certificate here. */
  tail: Block[]
}

/**
 * Undefined if there is no snapshot, or it is damaged. `isSuspect` says that the store has been restored or
 * repaired, so that every row and proof must be checked.
 * @throws {RookeryError} `upgrade_needed`.
 */
export async function loadRecord(storage: RecordStorage, isSuspect: boolean): Promise<Loaded | undefined> {
  const snapshot = storage.fact('snapshot')
  const { proofs, blocks } = await storage.read()
  const base = blocks[0]?.[0].header
  if (!snapshot || base?.position !== snapshot.position) return undefined
  try {
    const committees = new CommitteeHistory(snapshot.team)
    for (const proof of proofs) {
      const [{ epoch, committee }] = proof.headers
      if (epoch === base.epoch && committee > base.committee) break
      if (isSuspect) committees.add(proof)
      else committees.proofs.push(proof)
    }
    const rules = new TeamRules()
    if (!isSuspect) rules.state.loadHash(snapshot.hash)
    rules.state.disk = storage.rowReader('current')
    for await (const rows of storage.rows()) {
      for (const row of rows) rules.state[isSuspect ? 'add' : 'load'](row)
      if (!isSuspect && rows.at(-1)?.[0].startsWith(ARCHIVE_MARK)) break
    }

    const replica = new Replica(rules, committees, base)
    const tail: Block[] = []
    let last: Block | undefined
    for (const [block, certificate] of blocks) {
      // What does not follow was left by a tail that lost.
      if (last && !follows(block.header, last.header)) break
      last = block
      tail.push(block)
      const run = certificate && replica.check({ blocks: tail.splice(0), certificate })
      if (run) replica.apply(run)
    }
    return replica.bytesSinceBase > 0 ? { replica, tail } : undefined
  } catch (error) {
    if (codeOf(error) !== 'invalid_record') throw error
    return undefined
  }
}
