import { type Command, Option } from 'commander'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { parseJson } from '../../protocol/json.js'
import type { Secrets } from '../../protocol/swarmrelay/identity-file.js'
import { readSmallFile } from '../input.js'
import type { Shell } from '../shell.js'
import { fields } from '../terminal.js'
import { identityFields } from '../views.js'

interface InitOptions {
  seedFile?: string
  import?: string
}

export function addIdentityCommands(program: Command, shell: Shell): void {
  program
    .command('init')
    .description("make this home's key, or import one")
    .addOption(new Option('--seed-file <file>', 'a file of 64 hex digits').conflicts('import'))
    .option('--import <file>', 'a SwarmRelay identity file')
    .action(async (options: InitOptions) => {
      const { createKey } = await import('../../node/home/key-file.js')
      const { identity } = await createKey(shell.home, await secretsFrom(options))
      await shell.output.show(identity, () => fields(identityFields(identity)))
    })

  program
    .command('id')
    .description('show the agent id, DID and peer id')
    .action(async () => {
      const { readKey } = await import('../../node/home/key-file.js')
      const identity = (await readKey(shell.home))?.identity
      if (!identity)
        throw new RookeryError('no_key', `${shell.home} has no key. Make one with "rookery init".`)
      await shell.output.show(identity, () => fields(identityFields(identity)))
    })
}

/** No message here quotes the file, since it holds a secret. */
async function secretsFrom({ seedFile, import: identityFile }: InitOptions): Promise<Secrets | undefined> {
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
