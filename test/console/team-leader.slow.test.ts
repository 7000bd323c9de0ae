import { expect, onTestFinished } from 'vitest'
import { Rookery } from '../../dist/index.js'
import { inBrowser, newPage } from '../support/browser.js'
import { cliOn } from '../support/cli.js'
import { startNode } from '../support/nodes.js'
import { formTeam } from '../support/real-teams.js'

const HANDLES = ['a', 'b', 'c']

async function startProcess(cli = cliOn()) {
  await cli.up()
  const node = await Rookery.connect({ home: cli.home })
  onTestFinished(() => node.close())
  return Object.assign(node, { cli, pid: (await node.status()).pid })
}

inBrowser("keeps the team's page live and true while its leader is killed, and then its quorum", async () => {
  const seats = await Promise.all(HANDLES.map(() => startProcess()))
  const owner = await startNode()
  await formTeam([...seats, owner], [...HANDLES, 'owner'], 3)
  const page = await newPage((await owner.openConsole()).url)
  const [committee, needs] = [
    page.locator('#tile-Committee'),
    page.locator('.card', { hasText: 'Needs you' }),
  ]
  const killLeader = async () => {
    const handle = (await owner.team.show()).leader
    process.kill(seats[HANDLES.indexOf(handle)].pid, 'SIGKILL')
    return handle
  }
  await committee.getByText('Survives 1 loss').waitFor()
  const leader = seats[HANDLES.indexOf((await owner.team.show()).leader)]
  await leader.tasks.claim((await owner.tasks.create('ci', { title: 'Build' })).id)
  const row = page.locator(`#member-${leader.identity.agentId}`)
  await row.getByText('Build').waitFor()
  await page.evaluate(() => Object.assign(window, { isSamePage: true }))

  const killed = await killLeader()
  await committee.getByText(new RegExp(`@[^${killed}] leads, 2 of 3 seats online`)).waitFor()
  await needs.getByText('The committee survives no more losses').waitFor()
  await needs.getByText(`@${killed} still holds 1 task`).waitFor()
  await row.getByText('offline').waitFor()
  await owner.tasks.create('ci', { title: 'Ship' })
  await page.locator('#tile-Tasks').getByText('1 open').waitFor()

  await killLeader()
  await committee.getByText('No quorum').waitFor()
  await needs.getByText(/acme has no leader.* must return/).waitFor()
  expect(await row.innerText()).toContain('Build')

  await startProcess(leader.cli)
  await committee.getByText('leads, 2 of 3 seats online').waitFor()
  await row.getByText('online').waitFor()
  expect([await page.evaluate(() => window.isSamePage), page.strays]).toEqual([true, []])
})
