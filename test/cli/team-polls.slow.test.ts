import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { ask } from '../support/http.js'
import { clientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'
import { admit, startTeam } from '../support/real-teams.js'

const HANDLES = ['hidden-lead', 'hidden-bob', 'hidden-carol']

it("lets a stranger verify a team's poll offline, after the committee has changed, and shows it nothing else", async () => {
  const nodes = await startTeam(HANDLES, { seats: 3 })
  const [lead, bob] = nodes.map((node) => cliOn(node.home))
  await nodes[0].kv.put('hidden-key', 'hidden-value')
  await nodes[0].tasks.create('ci', { title: 'hidden-task' })
  const { value: opened } = await lead.json(
    'poll',
    'open',
    'plans',
    'Ship?',
    '--option',
    'yes',
    '--option',
    'no',
  )
  const { pollId } = opened
  await nodes[0].team.role('hidden-bob', { admin: true })
  await nodes[0].close()

  await expect.poll(async () => (await nodes[1].team.show()).leader).toMatch(/bob|carol/)
  expect((await bob('poll', 'vote', pollId, 'yes')).stdout).toContain('is counted')
  const carol = await clientOn(nodes[2].home)
  expect(await carol('cast_vote', { channel: 'plans', pollId, choice: 'yes' })).toMatchObject({
    state: 'counted',
  })
  const late = await admit(nodes[1], await startNode(), 'hidden-dave', { committee: true })
  await nodes[1].team.remove('hidden-lead')
  await expect.poll(async () => (await late.team.show()).committee).toContain('hidden-dave')

  const dave = cliOn(late.home)
  const { value: tally } = await dave.json('poll', 'tally', pollId, '--wait', '20s', '--prove', 'hidden-bob')
  expect(tally).toMatchObject({ final: true, counts: [2, 0], verified: true })
  expect((await bob('inbox', '--wait', '20s')).stdout).toMatch(/pollEnd .*#plans.*"yes" wins with 2 of 2/s)
  expect((await carol('wait_for_news', { channels: [] })).items).toMatchObject([
    { kind: 'pollEnd', poll: { pollId, final: true, winner: 0 } },
  ])
  const { url } = await nodes[1].openConsole()
  expect((await ask(`${url}inbox`)).body).toMatch(/poll ended.*Ship\?/s)
  const { stdout: bundle } = await dave('poll', 'export', pollId)
  const { id } = await late.team.show()
  expect(bundle).not.toMatch(/hidden|acme/)
  expect(JSON.parse(bundle).seal.committees.length).toBeGreaterThan(3)

  for (const node of [nodes[1], nodes[2], late]) await node.close()
  const [stranger, file] = [cliOn(), join(scratch(), 'poll.jsonl')]
  writeFileSync(file, bundle)
  expect(await stranger('verify', file)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(`team:${id}`),
  })
  expect((await stranger.json('verify', file)).value).toMatchObject({ final: true, tallyId: tally.tallyId })
  writeFileSync(file, bundle.replace('"counts":[2,0]', '"counts":[0,2]'))
  expect(await stranger.json('verify', file)).toMatchObject({
    status: 2,
    value: { reason: 'tally_mismatch' },
  })
})
