// `npm run bench` runs every measure, and `npm run bench -- NAME…` some. docs/benchmarks.md has the method.
import { availableParallelism, cpus } from 'node:os'
import { catchUp, holders, meanwhile } from './catch-up.js'
import { crowd } from './crowd.js'
import { failover } from './failover.js'
import { type Figure, HEADING, lineOf, RUNS } from './figures.js'
import { files } from './files.js'
import { besideStock, burst, latency, mesh } from './gossip.js'
import { join } from './join.js'
import { mail, resolution } from './mail.js'
import { mailScale } from './mail-scale.js'
import { mcp } from './mcp.js'
import { tally } from './polls.js'
import { queue, queueScale, workers } from './queue/measures.js'
import { command, scale } from './scale.js'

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
  ['join', join],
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
  if (chosen.includes(name)) for (const figure of await measure()) console.log(lineOf(figure))
}
