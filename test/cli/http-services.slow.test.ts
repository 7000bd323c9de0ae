import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { freePort, serve } from '../support/http.js'
import { machine } from '../support/mcp-team.js'
import { read } from '../support/project.js'
import { startTeam } from '../support/real-teams.js'
import { echo } from '../support/services.js'

it('runs the example of docs/http-services.md, and then undoes it', async () => {
  const nodes = await startTeam(['alice', 'bob'])
  const [alice, bob] = nodes.map(({ home }) => cliOn(home))
  const [origin, port] = [await serve(echo), await freePort()]
  const [, example] = /```sh\n(.*?)\n```/s.exec(read('docs/http-services.md'))
  const outputs = []
  for (const line of example.replace('http://127.0.0.1:3000', origin).replaceAll('8300', port).split('\n')) {
    const [command, comment] = line.split(/ +# /)
    const [program, ...args] = command.split(' ')
    const cli = comment.startsWith('Alice') ? alice : bob
    outputs.push(program === 'curl' ? await (await fetch(args[0])).json() : (await cli(...args)).stdout)
  }
  const url = `http://127.0.0.1:${port}/api`
  expect(outputs).toMatchObject([
    expect.stringContaining('rookery forward alice notes'),
    expect.stringMatching(/^alice .* notes$/m),
    `${url}\n`,
    { url: '/api/today', headers: { 'rookery-caller': nodes[1].identity.did } },
  ])

  const forward = { agent: nodes[0].identity.did, name: 'notes', port, url }
  expect((await bob.json('forward', 'alice', 'notes')).value).toEqual(forward)
  expect((await bob('services')).stdout).toMatch(/^notes +alice +http\S+ +listening$/m)
  expect((await bob.json('unforward', 'alice', 'notes')).value).toEqual(forward)
  expect((await alice('unexpose', 'notes')).stdout).toBe('Withdrew notes.\n')
  expect((await bob.json('forward', 'alice', 'notes')).error.code).toBe('not_found')
  expect((await alice.json('services')).value).toEqual({ exposed: [], forwards: [] })
})

it("shows a member's services to a coding agent, and takes --a2a", async () => {
  const { enter, owner } = machine()
  const alice = await enter('alice')
  expect(await owner('expose', 'planner', await serve(echo), '--allow', 'alice', '--a2a')).toMatchObject([
    { a2a: true },
  ])
  await expect.poll(() => alice('status')).toMatch(/^@owner .*offers the HTTP services planner/m)
})
