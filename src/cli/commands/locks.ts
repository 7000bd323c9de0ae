import { type Command, Option } from 'commander'
import type { Lock } from '../../features/locks/reports.js'
import { timeView } from '../../prose/text.js'
import { duration, waitOption, wholeNumber } from '../arguments.js'
import { splitAtDashes } from '../child/command-line.js'
import type { Shell } from '../shell.js'
import { styled, type Text, table } from '../terminal.js'

const RUN_USAGE = 'lock run deploy -- ./deploy.sh'
const RUN_HELP = `
The command finds the fencing token in ROOKERY_LOCK_TOKEN, and is ended if the lock is lost. Its exit status is passed on.
For example: rookery ${RUN_USAGE}`

interface LockFlags {
  owner?: string
  reason?: string
  ttl?: number
  wait?: number
}

function ownerOption(byDefault = 'one that all commands on this node share'): Option {
  return new Option('--owner <name>', `two owners exclude each other (default: ${byDefault})`)
}

function ttlOption(help: string): Option {
  return new Option('--ttl <duration>', help).argParser(duration)
}

function reasonOption(): Option {
  return new Option('--reason <text>', 'shown to whoever is refused')
}

export function addLockCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const lock = program.command('lock').description('keep other members of the team away from a path')

  lock
    .command('acquire <name...>')
    .description('take all these locks or none; src/net also excludes src and src/net/peer.ts')
    .addOption(ttlOption('how long they last, unless you renew them (default: 5m)'))
    .addOption(waitOption('for them to be free'))
    .addOption(reasonOption())
    .addOption(ownerOption())
    .action((names: string[], { ttl, wait, ...rest }: LockFlags) =>
      shell.withLink(async (link) => {
        const { locks } = await link.call('locks.acquire', { ...rest, names, ttlMs: ttl, waitMs: wait })
        await output.list(locks, () => locks.map(heldLine))
      }),
    )

  lock
    .command('renew <name...>')
    .description('start the leases of locks that you hold again')
    .addOption(ttlOption('how long they last from now (default: as before)'))
    .addOption(ownerOption())
    .action((names: string[], { ttl, owner }: LockFlags) =>
      shell.list('locks.renew', { names, owner, ttlMs: ttl }, (locks) => locks.map(heldLine)),
    )

  lock
    .command('release <name...>')
    .description('give up locks that you hold')
    .addOption(ownerOption())
    .action((names: string[], { owner }: LockFlags) =>
      shell.list('locks.release', { names, owner }, (locks) => locks.map(({ name }) => `Released ${name}.`)),
    )

  lock
    .command('break')
    .description("end another owner's lock; for an admin, or the member that holds it")
    .argument('<name>', 'the lock')
    .argument('<token>', 'as "lock list" shows it, so that a later grant is left alone', wholeNumber)
    .action((name: string, token: number) =>
      shell.show('locks.break', { name, token }, (broken) => [
        `Broke ${broken.name}, which ${broken.holder} held with token ${token}.`,
      ]),
    )

  lock
    .command('list')
    .description("list the locks in this member's copy")
    .action(() => shell.list('locks.list', {}, locksView))

  lock
    .command('run <name...>')
    .usage('[options] <name...> -- <command...>')
    .description('hold locks for as long as a command runs')
    .addOption(ttlOption('how long they last if this process dies (default: 15s)'))
    .addOption(waitOption('for them to be free'))
    .addOption(reasonOption())
    .addOption(ownerOption('one of its own'))
    .addHelpText('after', RUN_HELP)
    .action(async (words: string[], { ttl, wait, ...rest }: LockFlags) => {
      const [names, command] = splitAtDashes(words, RUN_USAGE)
      const { runUnderLock } = await import('../child/locked-command.js')
      await shell.withNode(async (node) =>
        output.exitWith(await runUnderLock(node, names, command, { ...rest, ttlMs: ttl, waitMs: wait })),
      )
    })
}

function heldLine({ name, token, until }: Lock): Text {
  return `Holding ${name} with token ${token}, until ${timeView(until)} unless it is renewed.`
}

function locksView(locks: Lock[]): Text[] {
  if (locks.length === 0) return ['No lock is held.']
  const rows = locks.map(({ name, holder, owner, token, until, reason }) => [
    styled('cyan', name),
    holder,
    owner,
    token,
    timeView(until),
    reason ?? '',
  ])
  return table(rows, ['lock', 'holder', 'owner', 'token', 'until', 'reason'])
}
