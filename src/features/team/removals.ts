// Proofs of removal. A removed member gets no more blocks, so it is shown one header, which states that it was removed.
import { z } from 'zod'
import { LIMITS } from '../../protocol/limits.js'
import type { Header } from '../../protocol/record/block.js'
import { proofSchema } from '../../protocol/record/certificate.js'
import { CommitteeHistory } from '../../protocol/record/committees.js'
import { firstOf, proofOf, type Run } from '../../protocol/record/replica.js'
import { removalStatement } from '../../protocol/team/statements.js'
import type { Copy } from './record/copy.js'

export const noticeSchema = z.object({
  /** Those that the removed member lacks. */
  committees: z.array(proofSchema),
  removal: proofSchema,
})

export type RemovalNotice = z.output<typeof noticeSchema>

/** Keeps the proof if this run states a removal. */
export async function keepProofOfRemoval({ storage }: Copy, run: Run): Promise<void> {
  const { statement, position } = firstOf(run)
  const key = statement && position > 0 ? JSON.parse(statement).removed : undefined
  if (!key) return
  await storage.removals.put(key, { key, proof: proofOf(run) })
  const kept = (await storage.removals.all()).sort(
    (a, b) => b.proof.headers[0].time - a.proof.headers[0].time,
  )
  for (const old of kept.slice(LIMITS.removalProofs)) await storage.removals.delete(old.key)
}

/** For a stranger that has this epoch and committee. Undefined unless it is known to have been removed. */
export function noticeFor(
  copy: Copy,
  key: string,
  has: Pick<Header, 'epoch' | 'committee'>,
): RemovalNotice | undefined {
  const removal = copy.storage.removals.get(key)?.proof
  if (removal?.headers[0].epoch !== copy.head.epoch) return undefined
  const committees = copy.replica.committees
    .proofsUpTo(removal.headers[0].committee)
    .filter(({ headers: [{ epoch, committee }] }) => (epoch - has.epoch || committee - has.committee) > 0)
  return { committees, removal }
}

/** @throws {RookeryError} `invalid_record` if the committee has not certified it. */
export function provesRemoval(copy: Copy, key: string, notice: RemovalNotice): boolean {
  const { head, replica } = copy
  const [{ epoch, position, statement }] = notice.removal.headers
  // An older one would be from before this member joined again.
  if (statement !== removalStatement(key) || (epoch - head.epoch || position - head.position) <= 0)
    return false
  const committees = new CommitteeHistory(copy.team)
  committees.proofs.push(...replica.committees.proofs)
  for (const proof of notice.committees) committees.add(proof)
  committees.check(notice.removal)
  return true
}
