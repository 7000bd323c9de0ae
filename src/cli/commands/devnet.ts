import { join } from 'node:path'
import { type Command, InvalidArgumentError } from 'commander'
import type { DevnetFolder, NodeView } from '../../control/devnet-folder.js'
import { expandPath } from '../../core/home/expansion.js'
import { commandOnDevnet, shellWord } from '../../core/home/suggestion.js'
import type { TeamHealth } from '../../features/team/reports.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { untilStopped } from '../../runtime/signals.js'
import type { NodeProcess } from '../../runtime/spawn.js'
import { repeated, wholeNumber } from '../arguments.js'
import type { Output } from '../output.js'
import type { Shell } from '../shell.js'
import { styled, type Text, table } from '../terminal.js'

interface UpOptions {
  join?: string[]
  team?: boolean
  detach?: boolean
  processes?: number
}

/** A process costs 90 MB and a second of warming up, so the nodes of a larger devnet share. */
const PROCESSES_BY_DEFAULT = 6

export function addDevnetCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const devnet = program
    .command('devnet')
    .description('run a network of real nodes on this machine')
    .option('--dir <dir>', 'where their homes are (default: devnet, inside the home)')
  const dir = (): string => expandPath(devnet.opts().dir ?? join(shell.home, 'devnet'), '--dir')

  async function change(act: (folder: DevnetFolder) => Promise<void>): Promise<void> {
    const { DevnetFolder } = await import('../../control/devnet-folder.js')
    const folder = await DevnetFolder.open(dir())
    await act(folder)
    await show(folder, output)
  }

  devnet
    .command('up')
    .description('start the nodes')
    .argument('<n>', 'how many', wholeNumber)
    .option('--join <channel>', 'every node joins this channel; repeatable', repeated)
    .option('--team', 'make them a team, whose members are node-0, node-1 and so on')
    .option(
      '--processes <n>',
      `spread the nodes over this many processes (default: ${PROCESSES_BY_DEFAULT})`,
      wholeNumber,
    )
    .option('--detach', 'run in the background')
    .action((size: number, options: UpOptions) => up(dir(), size, options, output))

  devnet
    .command('status')
    .description('show each node')
    .action(() => change(async () => {}))

  devnet
    .command('partition')
    .description('cut the links between groups of nodes (default: in half)')
    .argument('[groups...]', 'such as 0,1 or 2-4; the nodes in no group make one more', groupOfNodes)
    .action((groups: number[][]) => change((folder) => folder.partition(groups)))

  devnet
    .command('heal')
    .description('undo a partition')
    .action(() => change((folder) => folder.heal()))

  devnet
    .command('down')
    .description('stop the nodes; their homes stay')
    .action(() => change((folder) => folder.stopAll()))
}

async function up(dir: string, size: number, options: UpOptions, output: Output): Promise<void> {
  const { join, team, detach = false, processes: most = PROCESSES_BY_DEFAULT } = options
  if (most < 1) throw new RookeryError('invalid_input', '--processes is at least 1.')
  const { NodeProcess } = await import('../../runtime/spawn.js')
  const { DevnetFolder } = await import('../../control/devnet-folder.js')
  const { launchAll } = await import('../../devnet/launch.js')
  const folder = await DevnetFolder.create(dir, size)
  const processes: NodeProcess[] = []
  try {
    await launchAll(folder, { join, team }, (index, each) => {
      output.progress(`Starting node ${index + 1} of ${size}…`)
      const child = processes[index % most] ?? new NodeProcess(dir)
      processes[index % most] = child
      return child.start(folder.homeOf(index), each)
    })
  } catch (error) {
    await Promise.all(processes.map((child) => child.end('SIGTERM')))
    throw error
  }
  if (detach) await Promise.all(processes.map((child) => child.detach()))
  const stopped = detach || untilStopped(Promise.all(processes.map(({ exited }) => exited)))
  await show(folder, output, [
    '',
    `Any command works on a node, as in: rookery --home ${shellWord(folder.homeOf(0))} post general hello`,
    `${commandOnDevnet(dir, 'console')} shows them in a browser.`,
    detach ? `${commandOnDevnet(dir, 'devnet down')} stops them.` : 'Ctrl-C stops them.',
  ])
  if (detach) return
  await stopped
  await folder.stopAll()
}

async function show(folder: DevnetFolder, output: Output, hints: Text[] = []): Promise<void> {
  const view = await folder.view()
  const nodes = view.map(({ home, side, status, isSilent }) => ({
    ...status,
    home,
    side,
    running: status !== undefined || isSilent,
    answering: status !== undefined,
  }))
  const team = view.find(({ status }) => status?.team)?.status?.team
  await output.show({ dir: folder.dir, nodes }, () => [
    ...table(view.map(nodeRow), ['node', 'agent', 'pid', 'side', 'peers', 'channels']),
    ...(team ? ['', teamLine(team)] : []),
    ...hints,
  ])
}

function teamLine({ name, committee, leader }: TeamHealth): Text {
  return `They are the team ${name}. Seats: ${committee.join(', ')}. Leader: ${leader ?? 'none'}.`
}

function nodeRow({ side, status, isSilent }: NodeView, index: number): Text[] {
  if (isSilent) return [`node-${index}`, styled('red', 'not answering'), '', side]
  if (!status) return [`node-${index}`, styled('yellow', 'stopped')]
  const channels = status.channels.map(
    ({ name, count, digest }) => `#${name} ${count} (${digest.slice(0, 6)})`,
  )
  return [`node-${index}`, status.agentId, status.pid, side, status.peers, channels.join('  ')]
}

function groupOfNodes(text: string, earlier: number[][] = []): number[][] {
  const group = text.split(',').flatMap((part) => {
    const [, first, last = first] = /^\s*(\d+)(?:-(\d+))?\s*$/.exec(part) ?? []
    const length = Number(last) - Number(first) + 1
    if (!(length >= 1 && length <= LIMITS.devnetNodes))
      throw new InvalidArgumentError('Expected node numbers, as in 0,1 or 2-4.')
    return Array.from({ length }, (_, offset) => Number(first) + offset)
  })
  return [...earlier, group]
}
