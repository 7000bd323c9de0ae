// Three seats, each in a process of its own. `npm run bench -- failover` times what these tests show.
import { expect, it, onTestFinished } from 'vitest'
import { Rookery } from '../../../dist/index.js'
import { cliOn } from '../../support/cli.js'
import { formTeam, onlineAt } from '../../support/real-teams.js'

const HANDLES = ['a', 'b', 'c']
const PATIENT = { timeoutMs: 90_000 }

async function up(cli = cliOn()) {
  await cli.up()
  const node = await Rookery.connect({ home: cli.home })
  onTestFinished(() => node.close())
  return { cli, node, pid: (await node.status()).pid }
}

it('keeps every acknowledged write, and goes on, as its leader is killed, stopped and frozen', async () => {
  const seats = await Promise.all(HANDLES.map(() => up()))
  const nodes = () => seats.map(({ node }) => node)
  await formTeam(nodes(), HANDLES, 3)
  const untilWhole = async () => {
    for (const node of nodes())
      await expect.poll(() => node.team.show()).toMatchObject({ survives: 1, lag: 0 })
  }

  const ends = {
    killed: ({ pid }) => process.kill(pid, 'SIGKILL'),
    stopped: ({ node }) => node.stop(),
    frozen: ({ pid }) => process.kill(pid, 'SIGSTOP'),
  }
  for (const [how, end] of Object.entries(ends)) {
    await untilWhole()
    const index = HANDLES.indexOf((await seats[0].node.team.show()).leader)
    const [leader, { node: other }] = [seats[index], seats[(index + 1) % 3]]
    await leader.node.kv.put(`${how}/before`, 1, PATIENT)
    await end(leader)
    try {
      await other.kv.put(`${how}/after`, 2, PATIENT)
      await expect.poll(() => onlineAt(other)).toEqual(HANDLES.toSpliced(index, 1))
      expect(await other.team.show()).toMatchObject({ committee: HANDLES, survives: 0 })
    } finally {
      if (how === 'frozen') process.kill(leader.pid, 'SIGCONT')
    }
    if (how !== 'frozen') seats[index] = await up(leader.cli)
    expect(await seats[index].node.kv.get(`${how}/after`, PATIENT)).toMatchObject({ value: 2 })
  }

  await untilWhole()
  for (const node of nodes()) await expect.poll(() => node.kv.list()).toHaveLength(6)
})
