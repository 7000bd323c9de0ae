import type { Command } from 'commander'
import type { Resumed } from '../../features/ledger/reports.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Shell } from '../shell.js'

/** The top-level command, which takes polls and tasks alike. */
export function addResumeCommand(program: Command, shell: Shell): void {
  program
    .command('resume')
    .description('issue receipts again, in a home that was copied, restored or rebuilt')
    .requiredOption('--all', 'for every poll and task that it holds back; no other node may run its key')
    .action(() => resumeAll(shell))
}

/** `poll resume` or `task resume`. */
export function addResumeSubcommand(
  parent: Command,
  shell: Shell,
  kind: Resumed['kind'],
  resumeOne: (id: string) => Promise<void>,
): void {
  parent
    .command(`resume [${kind}]`)
    .description('issue receipts again, in a home that was copied, restored or rebuilt')
    .option('--all', `for every ${kind} that it holds back`)
    .action((id: string | undefined, { all }: { all?: boolean }) => {
      if ((id === undefined) !== Boolean(all))
        throw new RookeryError('invalid_input', `Name one ${kind}, or give --all.`)
      return id === undefined ? resumeAll(shell, kind) : resumeOne(id)
    })
}

function resumeAll(shell: Shell, kind?: Resumed['kind']): Promise<void> {
  return shell.list('resumeAll', { kind }, (resumed) =>
    resumed.length > 0
      ? resumed.map((each) => `Resumed ${each.kind} ${each.id} in #${each.channel}.`)
      : ['Nothing was held back.'],
  )
}
