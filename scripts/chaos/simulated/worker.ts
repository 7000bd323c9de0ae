// A process that runs each seed that `main.ts` sends it, and answers with the result.
import type { RunOptions } from '../run.js'
import { simulateChaos } from './run.js'

process.on('disconnect', () => process.exit())
process.on('message', async (options: RunOptions) => process.send?.(await simulateChaos(options)))
process.send?.('ready')
