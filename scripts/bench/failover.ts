// How long a team of three seats, each a `rookery up`, takes to go on without its leader.
import { type ChildProcess, spawn } from 'node:child_process'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { Rookery } from '../../dist/index.js'
import { type Figure, median, now, repeated } from './figures.js'
import { type Adopt, inScratch, withChildren } from './stage.js'

const COMMAND = join(import.meta.dirname, '../../dist/cli/main.js')
const HANDLES = ['a', 'b', 'c']
const PATIENCE_MS = 60_000

interface Seat {
  child: ChildProcess
  node: Rookery
}

async function until<Value>(read: () => Promise<Value | false>): Promise<Value> {
  for (const deadline = now() + PATIENCE_MS; now() < deadline; await delay(50)) {
    const value = await read()
    if (value) return value
  }
  throw new Error('the team did not settle')
}

async function up(home: string, adopt: Adopt): Promise<Seat> {
  const child = adopt(spawn(process.execPath, [COMMAND, 'up', '--home', home], { stdio: 'ignore' }))
  return { child, node: await until(() => Rookery.connect({ home }).catch(() => false as const)) }
}

/** From the signal until another seat's write is acknowledged, and until that seat shows the leader as offline. */
function lose(signal: NodeJS.Signals): Promise<{ writeMs: number; offlineMs: number }> {
  return inScratch((folder) =>
    withChildren(async (adopt) => {
      const seats = await Promise.all(HANDLES.map((handle) => up(join(folder, handle), adopt)))
      const founder = (seats[0] as Seat).node
      await founder.team.create('bench', { as: 'a' })
      const { ticket } = await founder.team.invite({ committee: true, uses: 2 })
      for (const [index, { node }] of seats.entries())
        if (node !== founder) await node.team.join(ticket, { as: HANDLES[index] as string })
      for (const { node } of seats) await until(async () => (await node.team.show()).survives === 1)
      await founder.kv.put('before', 1)

      const index = HANDLES.indexOf((await founder.team.show()).leader as string)
      const [leader, other] = [seats[index], seats[(index + 1) % seats.length]] as [Seat, Seat]
      const startedAt = now()
      leader.child.kill(signal)
      // A leader that is stopping may still take a write, so one counts only once another seat leads.
      do await other.node.kv.put('after', 1, { timeoutMs: PATIENCE_MS })
      while ([HANDLES[index], null].includes((await other.node.team.show()).leader))
      const writeMs = now() - startedAt
      await until(async () => (await other.node.agents.list({ online: true })).length === 2)
      const offlineMs = now() - startedAt
      // A frozen process would never close its end of the socket.
      leader.child.kill('SIGKILL')
      await Promise.all(seats.map(({ node }) => node.close()))
      return { writeMs, offlineMs }
    }),
  )
}

export async function failover(): Promise<Figure[]> {
  const figure = (measure: string, times: number[], atMost: number): Figure => ({
    measure,
    unit: 'ms',
    value: median(times),
    target: { atMost },
  })
  const killed = await repeated(() => lose('SIGKILL'))
  const stopped = await repeated(() => lose('SIGTERM'))
  const frozen = await repeated(() => lose('SIGSTOP'))
  return [
    figure(
      "A team's next write, after kill -9 of its leader",
      killed.map(({ writeMs }) => writeMs),
      5000,
    ),
    figure(
      'The same after a clean stop',
      stopped.map(({ writeMs }) => writeMs),
      1000,
    ),
    figure(
      'The same after the leader is frozen',
      frozen.map(({ writeMs }) => writeMs),
      5000,
    ),
    figure(
      'Until the frozen member shows as offline',
      frozen.map(({ offlineMs }) => offlineMs),
      15_000,
    ),
  ]
}
