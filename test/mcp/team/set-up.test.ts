import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { countTokens } from 'gpt-tokenizer'
import { expect, it } from 'vitest'
import { ROOT } from '../../support/cli.js'
import { machine } from '../../support/mcp-team.js'

it("sets up a team from the README's one line, with few tools in few tokens", async () => {
  expect(readFileSync(join(ROOT, 'README.md'), 'utf8')).toContain('rookery mcp --team acme\n')
  const agent = await machine().enter()
  const { tools } = await agent.client.listTools()
  expect(tools.length).toBeLessThanOrEqual(16)
  expect(tools.filter(({ name }) => !name.startsWith('team_'))).toEqual([])
  // The aim is 3,000 under any model's tokenizer, and this one is among the thriftiest.
  expect(countTokens(JSON.stringify(tools) + agent.client.getInstructions())).toBeLessThanOrEqual(2200)
  expect(await agent('post', { text: 'hello' })).toMatch(/^Posted general\/\w{8}.\nUnread: 0$/)
})

it("prints each client's entry, with the flags that it is given", async () => {
  const { cli } = machine()
  const entry = async (client, ...flags) => (await cli('mcp', 'config', '--client', client, ...flags)).stdout
  const server = { command: 'rookery', args: ['mcp', '--team', 'project'] }
  expect(JSON.parse(await entry('claude'))).toEqual({ mcpServers: { rookery: server } })
  expect(JSON.parse(await entry('vscode'))).toEqual({ servers: { rookery: { type: 'stdio', ...server } } })
  expect(
    JSON.parse(await entry('cursor', '--home', '/a b', '--no-lan', '--wake')).mcpServers.rookery.args,
  ).toEqual(['mcp', '--home', '/a b', '--wake', '--no-lan'])
  expect(await entry('codex', '--team', 'Acme', '--as', 'config')).toBe(
    '[mcp_servers.rookery]\ncommand = "rookery"\nargs = ["mcp", "--team", "acme", "--as", "config"]\n',
  )
})

it.each([
  [['--team', '../x'], '--team: expected up to 40 letters'],
  [['--team', 'acme', '--as', 'a/b'], '--as: expected up to 40 letters'],
  [['--team', 'acme', '--as', 'owner'], 'Give --as another'],
  [['--team', 'acme', '--home', 'x'], 'either --home or --team'],
  [['--team', 'acme', '--ticket', 'rookery1abc'], 'ticket'],
  [['--team', 'acme', '--tools', 'mial'], 'The sets are node, channels'],
  [['--team', 'acme', '--project', 'nowhere'], 'there is no folder'],
  [['--as', 'bob'], '--as needs --team'],
])('refuses mcp %j before it greets a client', async (flags, message) => {
  expect(await machine().cli('mcp', ...flags)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(message),
  })
})
