import { type Command, Option } from 'commander'
import { expandPath } from '../../core/home/expansion.js'
import type { AttestOptions, Inspected } from '../../protocol/alf/attestation.js'
import type { Grant, Signer } from '../../protocol/alf/types.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { type JsonObject, parseExactJson } from '../../protocol/json.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { duration, jsonValue, repeated } from '../arguments.js'
import { readSmallFile, readTextFile } from '../input.js'
import { attestationsView, sentLine } from '../mail-view.js'
import type { Shell } from '../shell.js'
import { fields } from '../terminal.js'

interface KeyFlags {
  phraseFile?: string
}

interface IssueFlags extends KeyFlags, Pick<AttestOptions, 'role' | 'scope'> {
  expires?: number
  claims?: { value: JsonObject }
}

export function addAttestationCommands(program: Command, shell: Shell): void {
  addOwnerCommands(program, shell)
  const { output } = shell
  const attestation = program.command('attestation').description('say who owns an agent, or vouches for it')
  const show = (list: Inspected[]): Promise<void> => output.list(list, () => attestationsView(list))
  const keyOption = (): Option =>
    new Option('--phrase-file <file>', "sign as this phrase's owner (default: as this home's agent)")

  attestation
    .command('issue [did]')
    .description(
      "attest this home's agent, and put that on its card; or print a grant for another, whose DID needs no node",
    )
    .addOption(keyOption())
    .option('--role <role>', 'what the issuer is to the agent (default: owner)')
    .option('--expires <duration>', 'such as 90d (default: never)', duration)
    .option('--scope <text>', 'for applications')
    .option('--claims <json>', 'a JSON object; only later ALF runtimes verify these', jsonValue)
    .action(async (did: string | undefined, { expires, claims, role, scope, ...flags }: IssueFlags) => {
      if (did === undefined && flags.phraseFile === undefined) {
        throw new RookeryError(
          'invalid_input',
          "Give the owner's --phrase-file, or the DID of another agent to attest.",
        )
      }
      const { attest } = await import('../../protocol/alf/attestation.js')
      const signer = await signerFrom(flags, shell)
      const expiresAt = expires === undefined ? undefined : new Date(Date.now() + expires)
      const issue = (subject: string): Promise<Grant> =>
        attest(signer, { subject, role, scope, expiresAt, claims: claims?.value })
      if (did?.includes(':')) return output.json([await issue(did.trim())])
      if (did !== undefined)
        return shell.withLink(async (link) =>
          output.json([await issue((await link.call('agents.identify', { agent: did })).did)]),
        )
      await shell.withNode(async ({ mail, identity }) =>
        show([await mail.attestations.add(await issue(identity.did))]),
      )
    })

  attestation
    .command('add <file>')
    .description("put a grant, or an attestation in any of ALF's formats, on the card")
    .action(async (file: string) => {
      const json = parseExactJson(await readSmallFile(file))
      if (isRefusal(json)) throw new RookeryError('malformed', `${file}: ${json.message}`)
      await shell.withNode(async ({ mail }) => show([await mail.attestations.add(json.value as Grant)]))
    })

  attestation
    .command('list [agent]')
    .description("verify and show this agent's attestations, or those on another's card")
    .action((agent?: string) =>
      shell.withNode(async ({ mail }) =>
        show(agent ? (await mail.resolve(agent)).attestations : await mail.attestations.list()),
      ),
    )

  attestation
    .command('remove <id>')
    .description("take one off this agent's card")
    .action((id: string) =>
      shell.show('attestations.remove', { id }, (removed) => [`Removed ${removed.id}.`]),
    )

  attestation
    .command('revoke <id>')
    .description('as its issuer, take one back, and mail that to its subject')
    .addOption(keyOption())
    .option('--subject <agent>', 'the agent on whose card it is (default: this one)')
    .option('--notify <agent>', 'mail the revocation to this agent too; repeatable', repeated)
    .action(
      (typed: string, { subject, notify, ...flags }: KeyFlags & { subject?: string; notify?: string[] }) =>
        shell.withNode(async ({ mail }) => {
          const { revoke } = await import('../../protocol/alf/revocation.js')
          const { did, attestations } = await mail.resolve(subject)
          const candidates = subject === undefined ? await mail.attestations.list() : attestations
          const target = onlyMatch(
            candidates.filter(({ id }) => id.startsWith(typed.toLowerCase())),
            'attestation',
            typed,
          )
          const revocation = await revoke(await signerFrom(flags, shell), { ...target, subject: did })
          const sent = await mail.attestations.revoke(revocation, { notify })
          await output.show({ id: target.id, revocation, sent }, () => [
            `Revoked ${target.id}.`,
            ...sent.map(sentLine),
          ])
        }),
    )
}

function addOwnerCommands(program: Command, shell: Shell): void {
  const owner = program
    .command('owner')
    .description("make an owner's phrase, from which agents' keys derive; needs no node")
  const show = async (phraseFile: string, ...notes: string[]): Promise<void> => {
    const { did } = await signerFrom({ phraseFile }, shell)
    await shell.output.show({ did }, () => [...fields([['owner', did]]), ...notes])
  }

  owner
    .command('new <file>')
    .description('write twelve new words to a file that only you can read')
    .action(async (file: string) => {
      if (file === '-') throw new RookeryError('invalid_input', 'A phrase is never printed. Name a file.')
      const { newPhrase } = await import('../../protocol/alf/derivation.js')
      const { createSecretFile } = await import('../../node/home/key-file.js')
      await createSecretFile(expandPath(file, 'file'), `${newPhrase()}\n`)
      await show(
        file,
        `Its phrase is in ${file}. Keep a copy in private: whoever has it can be all its agents.`,
      )
    })

  owner
    .command('id <file>')
    .description("show the DID of a phrase's owner")
    .action((file: string) => show(file))
}

async function signerFrom({ phraseFile }: KeyFlags, shell: Shell): Promise<Signer> {
  if (phraseFile !== undefined) {
    const { ownerFromPhrase } = await import('../../protocol/alf/derivation.js')
    return ownerFromPhrase(await readTextFile(phraseFile))
  }
  const { demandKey } = await import('../../node/home/key-file.js')
  const { signerOf } = await import('../../protocol/alf/signature.js')
  return signerOf(await demandKey(shell.home))
}
