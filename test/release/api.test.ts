// A line of api.txt is a promise to programs that were written against it.
import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Command } from 'commander'
import { expect, it } from 'vitest'
import { addAllCommands } from '../../dist/cli/commands/all.js'
import { Shell } from '../../dist/cli/shell.js'
import { ROOT } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { clientOn } from '../support/mcp.js'
import { machine } from '../support/mcp-team.js'

const { exports: entryPoints } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))

/** A declaration file's own declarations by name, and the files from which it takes other names. */
function parse(file) {
  const text = readFileSync(file, 'utf8').replace(/ *\/\*\*.*?\*\/\n?/gs, '')
  const own = new Map()
  const taken = new Map()
  for (const statement of text.split(/\n(?=[a-z])/)) {
    const [, names, from] = /^(?:import|export) (?:type )?{(.*)} from '(\..*)\.js'/.exec(statement) ?? []
    for (const [name, alias = name] of names
      ?.split(',')
      .map((each) => each.trim().replace('type ', '').split(' as ')) ?? [])
      taken.set(alias, [join(dirname(file), `${from}.d.ts`), name])
    const [, name] =
      /^(?:export )?(?:declare )?(?:interface|type|class|const|function) (\w+)/.exec(statement) ?? []
    if (name)
      own.set(name, `${own.get(name) ?? ''}${statement.replace(/^(?:export )?(?:declare )?/, '').trim()}\n`)
  }
  return { own, taken }
}

/** Adds a declaration, and all that it mentions. */
function collect(file, name, found) {
  const { own, taken } = parse(file)
  if (taken.has(name)) return collect(...taken.get(name), found)
  if (!own.has(name) || found.has(own.get(name))) return
  found.add(own.get(name))
  for (const word of new Set(own.get(name).match(/\b[A-Z]\w*|(?<=typeof )\w+/g))) collect(file, word, found)
}

function library() {
  const found = new Set()
  const lists = Object.entries(entryPoints).flatMap(([path, target]) => {
    if (path.endsWith('.json')) return []
    const file = join(ROOT, target.replace(/\.js$/, '.d.ts'))
    const statements = readFileSync(file, 'utf8').matchAll(
      /^export (?:type )?{(.*?)}|^export (?:declare )?\w+ (\w+)/gm,
    )
    const names = [...statements].flatMap(
      ([, list, one]) => one ?? list.replaceAll('type ', '').match(/\w+/g),
    )
    for (const name of names) collect(file, name, found)
    return [...new Set(names)].map((name) => `${join('rookery', path)} exports ${name}`)
  })
  return [...lists.sort(), ...[...found].sort().map((text) => text.trim().replaceAll(" | '", "\n    | '"))]
}

function linesOf(command, path) {
  const usage = command.registeredArguments.map((each) =>
    each.required ? `<${each.name()}>` : `[${each.name()}]`,
  )
  return [
    [path, ...usage].join(' '),
    ...command.options.map(({ flags }) => `${path} ${flags}`),
    ...command.commands.flatMap((each) => linesOf(each, `${path} ${each.name()}`)),
  ]
}

it('offers the types, commands and tools that api.txt lists', async () => {
  const program = new Command()
  addAllCommands(program, new Shell(() => ({})))
  const [onHome, inTeam] = await Promise.all([clientOn(scratch()), machine().connect()])
  const tools = [...onHome.tools, ...(await inTeam.client.listTools()).tools]
  const members = ({ name, inputSchema, outputSchema }) => [
    ...Object.keys(inputSchema.properties ?? {}).map((member) => `mcp ${name} takes ${member}`),
    ...Object.keys(outputSchema?.properties ?? {}).map((member) => `mcp ${name} gives ${member}`),
  ]
  const lines = [...library(), ...linesOf(program, 'rookery').sort(), ...tools.flatMap(members).sort()]
  await expect(`${lines.join('\n')}\n`).toMatchFileSnapshot('api.txt')
})
