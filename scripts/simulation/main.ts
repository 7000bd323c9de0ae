// `npm run simulate [-- SEED]`. docs/benchmarks.md has the method.
import { Network } from './network.js'

const seed = Number(process.argv[2] ?? 1)
const SCENARIOS = [
  { nodes: 100, loss: 0, churn: 0 },
  { nodes: 1000, loss: 0, churn: 0 },
  { nodes: 1000, loss: 0.01, churn: 0.02 },
  { nodes: 1000, loss: 0.05, churn: 0.1 },
]

console.log(
  '| Nodes | Frames lost | Leaving each round | Rounds | Reconciling, for a node | Entries sent to a node |',
)
console.log('|---|---|---|---|---|---|')
for (const { nodes, loss, churn } of SCENARIOS) {
  const { rounds, bytes, entries } = await new Network({
    seed,
    nodes,
    history: 2000,
    loss,
    churn,
  }).converge()
  const cells = [
    nodes,
    `${loss * 100}%`,
    `${churn * 100}%`,
    rounds,
    `${Math.round(bytes / 1000)} kB`,
    Math.round(entries),
  ]
  console.log(`| ${cells.map((cell) => cell.toLocaleString('en')).join(' | ')} |`)
}
