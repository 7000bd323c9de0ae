// The options that `npm run chaos` and `npm run simulate` share.
import { Command, InvalidArgumentError, Option } from 'commander'
import type { RunOptions } from './run.js'
import { SABOTAGE } from './sabotage.js'

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text)
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`)
  }
}

export function chaosCommand(
  name: string,
  defaults: Partial<RunOptions> & Pick<RunOptions, 'faults'>,
  sabotages: object = SABOTAGE,
): Command {
  const { nodes, seconds, slowdown, patience, faults } = defaults
  const command = new Command(name)
    .option('--seed <n>', 'what the faults and the work follow from', wholeNumber(0, 2 ** 32), 1)
    .option('--nodes <n>', 'how many nodes', wholeNumber(3, 16), nodes)
    .option('--seconds <n>', 'the time over which faults are spread', wholeNumber(1, 600), seconds)
    .option('--slowdown <n>', 'stretches the pauses between acts and faults', wholeNumber(1, 100), slowdown)
    .option(
      '--patience <seconds>',
      'how long healed nodes may take to agree',
      wholeNumber(10, 3600),
      patience,
    )
    .addOption(new Option('--faults <kinds...>', 'which to inflict').choices(faults).default(faults, 'all'))
  const kinds = Object.keys(sabotages)
  if (kinds.length > 0)
    command.addOption(new Option('--sabotage <kind>', 'break the nodes on purpose').choices(kinds))
  return command
}
