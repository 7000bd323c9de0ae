// A team's run on real processes.
import { readFileSync } from 'node:fs'
import { pathIn } from '../../../dist/core/home/paths.js'
import { LIMITS } from '../../../dist/protocol/limits.js'
import { type Block, hashOf } from '../../../dist/protocol/record/block.js'
import { Random } from '../../simulator/random.js'
import type { Fault } from '../plan.js'
import { notedBlocks } from '../real/blocks.js'
import { RealWorld } from '../real/world.js'
import type { Verdict } from '../report.js'
import type { RunOptions } from '../run.js'
import { Operator } from './operator.js'
import { chooseLimits, TeamRun, WORKLOADS } from './run.js'

const WRITE_MS = 100

export async function runRealTeam(
  dir: string,
  options: RunOptions,
  onFault: (fault: Fault) => void,
): Promise<Verdict> {
  const { seed, nodes, patience } = options
  const [usual, limits] = [{ ...LIMITS }, chooseLimits(new Random(seed, 'team'))]
  // The replay in this process needs the nodes' limits.
  Object.assign(LIMITS, limits)
  const world = new RealWorld(dir, nodes, { limits })
  const record = (): Block[] => {
    const blocks: Block[] = []
    for (const block of world.machines.flatMap(({ home }) => notedBlocks(home))) {
      const { position } = block.header
      if (hashOf((blocks[position] ?? block).header) !== hashOf(block.header))
        run.fail('noConflict', `Two different blocks were applied at position ${position}.`)
      blocks[position] = block
    }
    return blocks
  }
  const logs = (): string[] =>
    world.machines.flatMap(({ index, home }) =>
      readFileSync(pathIn(home, 'log'), { encoding: 'utf8', flag: 'a+' })
        .split('\n')
        .map((line) => `node ${index} ${line}`),
    )
  const operator = new Operator(world.machines, nodes, patience * 1000)
  const workloads = WORKLOADS.map((make) => make())
  const run: TeamRun = new TeamRun(options, workloads, {
    world,
    operator,
    record,
    logs,
    writeMs: () => WRITE_MS,
  })
  try {
    return await run.run(onFault)
  } finally {
    Object.assign(LIMITS, usual)
    await world.close()
  }
}
