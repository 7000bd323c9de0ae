import { fileURLToPath } from 'node:url'
import type { Command } from 'commander'
import { commandOn } from '../../core/home/suggestion.js'
import type { Shell } from '../shell.js'
import {
  addStartFlags,
  givenFlagsOf,
  logFileOption,
  type StartFlags,
  startOptionsOf,
} from '../start-flags.js'

const SCRIPT = fileURLToPath(new URL('../main.js', import.meta.url))

export function addServiceCommands(program: Command, shell: Shell): void {
  const service = program.command('service').description('keep the node running, with systemd or launchd')

  const command = service
    .command('install')
    .description("write and start a service for this home's node, which replaces one that is running")
    .option('--print', "only show the service's file")
    .optionsGroup('For the node, as in "up":')
  addStartFlags(command)
    .addOption(logFileOption())
    .action(() => installService(shell, command))

  service
    .command('uninstall')
    .description('stop the service and remove it; the home stays')
    .action(() => uninstallService(shell))
}

async function installService(shell: Shell, command: Command): Promise<void> {
  const { home, output } = shell
  const { print, ...flags } = command.opts<StartFlags & { print?: boolean }>()
  const { programOf, serviceOf } = await import('../../runtime/service/definition.js')
  const service = serviceOf(home)
  const { name, path } = service
  const text = service.define(programOf(SCRIPT, home, givenFlagsOf(command, ['print'])))
  await shell.demandTeam()
  await (await import('../../node/home/settings-check.js')).checkSettings(home, startOptionsOf(flags, output))
  if (print) return output.show({ name, path, text }, () => text.trimEnd().split('\n'))

  const { install } = await import('../../runtime/service/install.js')
  const pid = await install(service, {
    home,
    text,
    // A team's clients would start its owner's node again at once, unless the whole team is stopped. They come back by themselves.
    stopNode: async () => (shell.team ? (await shell.localTeam()).stop() : shell.stopNode()),
    warn: (message) => output.warn(message),
  })
  await output.show({ name, path, pid }, () => [
    `The node runs as the service ${name} (pid ${pid}), which ${path} defines.`,
    `${commandOn(home, 'down')} stops it for now, and ${commandOn(home, 'service uninstall')} for good.`,
  ])
}

async function uninstallService({ home, output }: Shell): Promise<void> {
  const { serviceOf } = await import('../../runtime/service/definition.js')
  const { uninstall } = await import('../../runtime/service/install.js')
  const service = serviceOf(home)
  const { name, path } = service
  const removed = await uninstall(service)
  await output.show({ name, path, removed }, () => [
    removed ? `Stopped and removed the service ${name}. ${home} is kept.` : `${home} has no service.`,
  ])
}
