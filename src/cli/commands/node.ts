import type { Command } from 'commander'
import type { Finding } from '../../core/reports.js'
import type { Status } from '../../node/reports.js'
import { codeOf, messageOf } from '../../protocol/errors.js'
import { EXIT } from '../output.js'
import type { Shell } from '../shell.js'
import { styled, type Text, table } from '../terminal.js'
import { alarmsView, statusView } from '../views.js'
import { addHealthCommand } from './health.js'
import { addServiceCommands } from './service.js'
import { addUpCommand } from './up.js'

const COLOUR_OF_LEVEL = { ok: 'green', warning: 'yellow', problem: 'red' } as const

export function addNodeCommands(program: Command, shell: Shell): void {
  const { output } = shell

  addUpCommand(program, shell)

  program
    .command('down')
    .description("stop the node; with --team, also those of the team's clients")
    .action(() => (shell.team ? downTeam(shell) : down(shell)))

  program
    .command('status')
    .description('show the node, its peers and its channels')
    .action(() => shell.show('status', {}, (status) => [...statusView(status), ...alarmsView(status)]))

  addHealthCommand(program, shell)
  addServiceCommands(program, shell)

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

async function down(shell: Shell): Promise<void> {
  const status = await shell.stopNode()
  await shell.output.show(status, () => [stoppedLine(status)])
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
  const { checkSettings } = await import('../../node/home/settings-check.js')
  const findings: Finding[] = []
  await checkSettings(home).catch((error) => {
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

function findingRow({ level, check, message }: Finding): Text[] {
  return [styled(COLOUR_OF_LEVEL[level], level), check, message]
}
