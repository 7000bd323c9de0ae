// `npm run bench` runs every measure, and `npm run bench -- NAME…` some. docs/benchmarks.md has the method.
import { availableParallelism, cpus } from 'node:os'
import { catchUp, holders, meanwhile } from './catch-up.js'
import { consolePages } from './console.js'
import { crowd } from './crowd.js'
import { failover } from './failover.js'
import { type Figure, HEADING, lineOf, RUNS } from './figures.js'
import { files } from './files.js'
import { besideStock, burst, latency, mesh } from './gossip.js'
import { idle, newcomer } from './idle.js'
import { join } from './join.js'
import { attachment, largeSearch } from './large-messages.js'
import { mail, resolution } from './mail.js'
import { mailScale } from './mail-scale.js'
import { mcp } from './mcp.js'
import { tally } from './polls.js'
import { python, queue, queueScale, workers } from './queue/measures.js'
import { command, scale } from './scale.js'
import { start } from './start.js'
import { openTasks, tasksBesideChannels } from './task-lists.js'

const MEASURES = new Map<string, () => Promise<Figure[]>>([
  ['burst', burst],
  ['mesh', mesh],
  ['latency', latency],
  ['beside-stock', besideStock],
  ['catch-up', catchUp],
  ['holders', holders],
  ['meanwhile', meanwhile],
  ['scale', scale],
  ['command', command],
  ['mcp', mcp],
  ['crowd', crowd],
  ['tally', tally],
  ['failover', failover],
  ['mail', mail],
  ['mail-scale', mailScale],
  ['resolution', resolution],
  ['files', files],
  ['queue', queue],
  ['queue-scale', queueScale],
  ['workers', workers],
  ['python', python],
  ['console', consolePages],
  ['join', join],
  ['idle', idle],
  ['newcomer', newcomer],
  ['tasks-beside-channels', tasksBesideChannels],
  ['open-tasks', openTasks],
  ['large-search', largeSearch],
  ['attachment', attachment],
  ['start', start],
])

const chosen = process.argv.length > 2 ? process.argv.slice(2) : [...MEASURES.keys()]
if (!chosen.every((name) => MEASURES.has(name))) {
  console.error(`The measures are: ${[...MEASURES.keys()].join(', ')}.`)
  process.exit(1)
}

console.log(
  `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}. Medians of ${RUNS} runs.\n`,
)
console.log(HEADING)
for (const [name, measure] of MEASURES) {
  if (!chosen.includes(name)) continue
  try {
    for (const figure of await measure()) console.log(lineOf(figure))
  } catch (error) {
    // A whole run is long, so the other measures go on.
    console.error(`The measure ${name} failed.`, error)
    process.exitCode = 1
  }
}
