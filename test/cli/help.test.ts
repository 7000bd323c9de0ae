import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'

const commandsIn = (text) => [...text.matchAll(/^ {2}([a-z][\w-]*)/gm)].map(([, name]) => name)

it('leads with the ten commands that most people need, and lists each command once', async () => {
  const { stdout } = await cliOn()('--help')
  const [first, ...others] = stdout.split('\n\n').filter((section) => commandsIn(section).length > 0)
  expect(first).toMatch(/^Start here:\n/)
  expect(commandsIn(first).join(' ')).toBe('demo mcp team up down post read mail task console')
  expect(commandsIn(others.join('\n'))).toEqual(expect.arrayContaining(['init', 'kv', 'devnet']))
  expect(commandsIn(stdout)).toEqual([...new Set(commandsIn(stdout))])
})
