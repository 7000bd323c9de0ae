// What shows a stranger that a team has sealed a poll: a certified header, and the line of committees that leads to it.
import { z } from 'zod'
import { RookeryError } from '../errors.js'
import { type Header, invalidRecord } from '../record/block.js'
import { isSignedBy, type Proof, proofSchema } from '../record/certificate.js'
import { CommitteeHistory } from '../record/committees.js'

export const teamSealSchema = z.object({ committees: z.array(proofSchema), proof: proofSchema })

export type TeamSeal = z.output<typeof teamSealSchema>

/** The proof without any signature that does not hold. A certificate may have one beside its majority. */
export function withoutFalseSignatures({ headers, certificate }: Proof): Proof {
  const signed = headers.at(-1) as Header
  const signatures = Object.entries(certificate).filter((each) => isSignedBy(signed, ...each))
  return { headers, certificate: Object.fromEntries(signatures) }
}

/** Says why the proofs do not hold, if they do not. `checked` are the first of the line, which are known to. */
export function faultOfProofs(
  team: string,
  { checked = [], committees = [], proof }: Partial<TeamSeal> & { checked?: Proof[] },
): string | undefined {
  const history = new CommitteeHistory(team)
  for (const each of checked) history.proofs.push(each)
  try {
    for (const each of committees) {
      if (each.headers.length > 1) throw invalidRecord("A committee's proof has more than one header.")
      history.add(each)
      demandTrueSignatures(each)
    }
    if (proof) {
      history.check(proof)
      demandTrueSignatures(proof)
    }
    return undefined
  } catch (error) {
    if (error instanceof RookeryError) return error.message
    throw error
  }
}

function demandTrueSignatures({ headers, certificate }: Proof): void {
  const signed = headers.at(-1) as Header
  if (!Object.entries(certificate).every((each) => isSignedBy(signed, ...each)))
    throw invalidRecord(`The certificate of block ${signed.position} holds a false signature.`)
}
