import type { Command } from 'commander'
import { commandOn, shellWord } from '../../core/home/suggestion.js'
import type { Finding } from '../../core/reports.js'
import type { Status } from '../../node/reports.js'
import { codeOf, messageOf } from '../../protocol/errors.js'
import { untilStopped } from '../../runtime/signals.js'
import { sizeView } from '../file-view.js'
import { EXIT } from '../output.js'
import type { Shell } from '../shell.js'
import { addStartFlags, type StartFlags, startOptionsOf } from '../start-flags.js'
import { styled, type Text, table } from '../terminal.js'
import { alarmsView, statusView } from '../views.js'

interface UpOptions extends StartFlags {
  detach?: boolean
}

const COLOUR_OF_LEVEL = { ok: 'green', warning: 'yellow', problem: 'red' } as const

export function addNodeCommands(program: Command, shell: Shell): void {
  const { output } = shell

  const start = program
    .command('up')
    .description('run the node, making a key if there is none; settings are remembered')
    .option('--detach', 'run in the background')
  addStartFlags(start).action((options: UpOptions) => up(shell, options))

  program
    .command('down')
    .description("stop the node; with --team, also those of the team's clients")
    .action(() => (shell.team ? downTeam(shell) : down(shell)))

  program
    .command('status')
    .description('show the node, its peers and its channels')
    .action(() => shell.show('status', {}, (status) => [...statusView(status), ...alarmsView(status)]))

  program
    .command('doctor')
    .description('look for reasons why the node hears nothing')
    .action(() => doctor(shell))

  program
    .command('metrics')
    .description("print the node's figures in Prometheus's text format")
    .action(() =>
      shell.withNode(async (node) => {
        const metrics = await node.metrics()
        await output.show({ metrics }, () => metrics.trimEnd().split('\n'))
      }),
    )
}

async function up(shell: Shell, { detach, ...flags }: UpOptions): Promise<void> {
  await shell.demandTeam()
  const { home, output } = shell
  const options = startOptionsOf(flags, output)
  const announce = (status: Status, howToStop: string): Promise<void> => {
    const { bytes, quota = Infinity } = status.store
    if (bytes >= quota)
      output.warn(`The store is at its quota of ${sizeView(quota)}, so new entries and mail are refused.`)
    return output.show(status, () => [...statusView(status), '', ...invitation(status), howToStop])
  }

  if (detach) {
    const { NodeProcess } = await import('../../runtime/spawn.js')
    const child = new NodeProcess(home)
    await child.start(home, options)
    await child.detach()
    return shell.withNode(async (node) =>
      announce(await node.status(), `It runs in the background. ${commandOn(home, 'down')} stops it.`),
    )
  }
  const { runNode } = await import('../../runtime/run.js')
  const link = await runNode(home, options)
  const stopped = untilStopped(link.closed)
  await announce(await link.call('status', {}), 'Ctrl-C stops it.')
  await stopped
  await link.close()
}

function down(shell: Shell): Promise<void> {
  return shell.withNode(async (node) => {
    const status = await node.status()
    await node.stop()
    await shell.output.show(status, () => [stoppedLine(status)])
  })
}

async function downTeam(shell: Shell): Promise<void> {
  const stopped = await (await shell.localTeam()).stop()
  await shell.output.list(stopped, () => stopped.map(stoppedLine))
}

function stoppedLine({ agentId, pid, team }: Status): Text {
  return `Stopped ${team ? `@${team.handle}` : agentId} (pid ${pid}).`
}

/** No node starts on an invalid config.json or without its swarm key, so those are checked from outside. */
async function doctor(shell: Shell): Promise<void> {
  const { home, output } = shell
  const { readConfig } = await import('../../node/home/config.js')
  const { readSwarmKey } = await import('../../node/home/swarm-key.js')
  const findings: Finding[] = []
  const swarmKey = readConfig(home).then(({ swarmKey }) => (swarmKey ? readSwarmKey(swarmKey) : undefined))
  await swarmKey.catch((error) => {
    const message = `No node can start here until this is mended: ${messageOf(error)}`
    findings.push({ check: 'config', level: 'problem', message })
  })
  try {
    await shell.withNode(async (node) => {
      findings.push(...(await node.doctor()))
    })
  } catch (error) {
    if (codeOf(error) !== 'not_running' || findings.length === 0) throw error
  }
  await output.list(findings, () => table(findings.map(findingRow)))
  if (findings.some(({ level }) => level === 'problem')) output.exitWith(EXIT.failed)
}

function invitation({ addresses, channels, localOnly, swarm, team, exclusion, home }: Status): Text[] {
  if (exclusion) return [styled('red', exclusion)]
  if (team)
    return [`Only members can connect. An admin makes a ticket with ${commandOn(home, 'team invite')}.`]
  if (addresses.length === 0)
    return ['No node can dial this one until it meets a relay. Name one with --peer.']
  const words = [
    'rookery',
    'up',
    ...(localOnly ? ['--home', 'OTHER_HOME'] : []),
    '--peer',
    String(addresses[0]),
  ]
  if (swarm) words.push('--swarm-key', 'KEY_FILE')
  // An imported entry can name a channel, so a name may hold anything.
  for (const { name } of channels) words.push('--join', name)
  return [
    'Another node joins with:',
    styled('bold', `  ${words.map(shellWord).join(' ')}`),
    ...(localOnly
      ? ['This node is reachable only from this machine. --lan or --listen opens it to others.']
      : []),
  ]
}

function findingRow({ level, check, message }: Finding): Text[] {
  return [styled(COLOUR_OF_LEVEL[level], level), check, message]
}
