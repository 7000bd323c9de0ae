import type { Command } from 'commander'
import { expandPath } from '../../core/home/expansion.js'
import { commandOn } from '../../core/home/suggestion.js'
import type { Repair } from '../../node/reports.js'
import type { Shell } from '../shell.js'
import { type Text, table } from '../terminal.js'

export function addStorageCommands(program: Command, shell: Shell): void {
  const { output } = shell

  program
    .command('backup <folder>')
    .description('copy the running node, with its secret key, into a new folder')
    .action((folder: string) =>
      shell.show('backup', { folder: expandPath(folder, 'folder') }, (backup) => [
        `Backed up ${backup.agentId} to ${backup.folder}. It holds the secret key, so keep it as safe as the home.`,
      ]),
    )

  program
    .command('restore <folder>')
    .description('make a home from a backup; the home must be empty')
    .action(async (folder: string) => {
      const { Rookery } = await import('../../runtime/rookery.js')
      const backup = await Rookery.restore(folder, {
        home: shell.home,
        onWarning: (message) => output.warn(message),
      })
      await output.show(backup, () => [
        `Restored ${backup.agentId} in ${shell.home}, as of ${new Date(backup.takenAt).toISOString()}.`,
        `${commandOn(shell.home, 'up')} starts it, and fetches what has been posted since.`,
      ])
    })

  program
    .command('repair')
    .description(
      "check a stopped node's store, rebuild it if it is damaged, and fetch what is lost from peers",
    )
    .action(async () => {
      const { Rookery } = await import('../../runtime/rookery.js')
      const report = await Rookery.repair({ home: shell.home, onWarning: (message) => output.warn(message) })
      await output.show(report, () => repairView(report, shell.home))
    })
}

function repairView({ damagedCopy, damagedTables, channels }: Repair, home: string): Text[] {
  if (damagedCopy === null) {
    const checked = channels.reduce((sum, { kept }) => sum + kept, 0)
    return [`Nothing is damaged. Entries checked: ${checked.toLocaleString('en')}.`]
  }
  const rows = channels.map(({ name, kept, lost, fetched }) => [
    `#${name}`,
    kept,
    lost,
    fetched ?? 'no peer answered',
  ])
  return [
    ...table(rows, ['channel', 'kept', 'lost', 'fetched']),
    '',
    ...(damagedTables.length > 0
      ? [`Records that no peer can give back may be lost from: ${damagedTables.join(', ')}.`]
      : []),
    `The store is rebuilt. The damaged one is in ${damagedCopy}, and can be deleted.`,
    `Start the node with ${commandOn(home, 'up')}. It goes on fetching whatever is still missing.`,
  ]
}
