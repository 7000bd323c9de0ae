import { type Command, Option } from 'commander'
import { expandPath } from '../../core/home/expansion.js'
import { codeOf, isRefusal, RookeryError } from '../../protocol/errors.js'
import { parseJson } from '../../protocol/json.js'
import type { Secrets } from '../../protocol/swarmrelay/identity-file.js'
import { wholeNumber } from '../arguments.js'
import { readSmallFile, readTextFile } from '../input.js'
import type { Shell } from '../shell.js'
import { fields } from '../terminal.js'
import { identityFields } from '../views.js'

interface InitOptions {
  seedFile?: string
  import?: string
  phraseFile?: string
  index?: number
}

export function addIdentityCommands(program: Command, shell: Shell): void {
  program
    .command('init')
    .description("make this home's key, or import one")
    .addOption(new Option('--seed-file <file>', 'a file of 64 hex digits').conflicts('import'))
    .option('--import <file>', 'a SwarmRelay identity file')
    .addOption(
      new Option('--phrase-file <file>', "an owner's BIP-39 phrase").conflicts(['import', 'seedFile']),
    )
    .option('--index <n>', "which of the phrase's agents (default: 0)", wholeNumber)
    .action(async (options: InitOptions) => {
      const { createKey } = await import('../../node/home/key-file.js')
      await shell.demandTeam()
      const { identity } = await createKey(shell.home, await secretsFrom(options))
      await shell.output.show(identity, () => fields(identityFields(identity)))
    })

  program
    .command('id')
    .description('show the agent id, DID and peer id')
    .action(async () => {
      const { demandKey } = await import('../../node/home/key-file.js')
      await shell.demandTeam()
      const { identity } = await demandKey(shell.home).catch((error) => {
        if (codeOf(error) !== 'no_key') throw error
        return shell.throwWithTeamHint(error)
      })
      await shell.output.show(identity, () => fields(identityFields(identity)))
    })

  program
    .command('swarm-key <file>')
    .description('make a key for a closed swarm, in a new file')
    .action((file: string) => makeSwarmKey(shell, file))
}

async function makeSwarmKey({ output }: Shell, file: string): Promise<void> {
  if (file === '-')
    throw new RookeryError('invalid_input', 'A swarm key is never printed. Name a file for it.')
  const { createSwarmKey, fingerprintOf } = await import('../../node/home/swarm-key.js')
  const path = expandPath(file, 'file')
  const swarm = fingerprintOf(await createSwarmKey(path))
  await output.show({ path, swarm }, () => [
    `Wrote the swarm key ${swarm} to ${path}.`,
    'Copy the file to each member in private, and start each with "rookery up --swarm-key FILE".',
  ])
}

/** No message here quotes the file, since it holds a secret. */
async function secretsFrom(options: InitOptions): Promise<Secrets | undefined> {
  const { seedFile, import: identityFile, phraseFile, index } = options
  if (phraseFile !== undefined) {
    const { agentSeedOf } = await import('../../protocol/alf/derivation.js')
    return { seed: agentSeedOf(await readTextFile(phraseFile), index ?? 0) }
  }
  if (index !== undefined) throw new RookeryError('invalid_input', '--index goes with --phrase-file.')
  if (seedFile !== undefined) {
    const seed = (await readSmallFile(seedFile)).toString().trim().toLowerCase()
    if (/^[0-9a-f]{64}$/.test(seed)) return { seed }
    throw new RookeryError(
      'invalid_key',
      `${seedFile} should hold 64 hex digits and nothing else, as UTF-8 text.`,
    )
  }
  if (identityFile === undefined) return undefined
  const json = parseJson(await readSmallFile(identityFile))
  if (isRefusal(json)) throw new RookeryError('invalid_key', `${identityFile} is not JSON in UTF-8.`)
  const { parseIdentityFile } = await import('../../protocol/swarmrelay/identity-file.js')
  return parseIdentityFile(json.value)
}
