import { join } from 'node:path'
import type { Command } from 'commander'
import { connectTo, tryConnect } from '../../control/client.js'
import type { Link } from '../../control/link.js'
import { expandPath } from '../../core/home/expansion.js'
import { commandOn } from '../../core/home/suggestion.js'
import { wholeNumber } from '../arguments.js'
import type { Shell } from '../shell.js'
import { styled } from '../terminal.js'

interface ConsoleFlags {
  port?: number
  dir?: string
  stop?: boolean
}

export function addConsoleCommand(program: Command, shell: Shell): void {
  const { output } = shell

  program
    .command('console')
    .description('have the node serve its web page, and print the address')
    .option('--port <port>', 'on this port of loopback (default: a free one)', wholeNumber)
    .option('--dir <dir>', 'serve the console of a running node of the devnet in this folder')
    .option('--stop', 'stop serving it, which ends its token')
    .action(async ({ port, dir, stop }: ConsoleFlags) => {
      const link = await linkFor(shell.home, dir)
      try {
        if (stop) {
          await link.call('console.close', {})
          return await output.show({ url: null }, () => ['The console is closed.'])
        }
        const opened = await link.call('console.open', { port })
        const { home } = await link.call('status', {})
        await output.show(opened, () => [
          styled('bold', opened.url),
          `Whoever has this address can act as the agent. It outlasts restarts, until ${commandOn(home, 'console --stop')}.`,
        ])
      } finally {
        await link.close()
      }
    })
}

/** With no node in the home, a devnet that runs inside it is what the user means. */
async function linkFor(home: string, dir: string | undefined): Promise<Link> {
  const own = dir === undefined ? await tryConnect(home) : undefined
  if (own) return own
  const { DevnetFolder, notAnswering } = await import('../../control/devnet-folder.js')
  const folder =
    dir === undefined
      ? await DevnetFolder.read(join(home, 'devnet'))
      : await DevnetFolder.open(expandPath(dir, '--dir'))
  const view = (await folder?.view()) ?? []
  const running = view.find(({ status }) => status)
  const silent = view.filter(({ isSilent }) => isSilent).map((node) => node.home)
  if (!running && silent.length > 0) throw await notAnswering(silent)
  return connectTo(running?.home ?? (dir !== undefined && folder ? folder.homeOf(0) : home))
}
