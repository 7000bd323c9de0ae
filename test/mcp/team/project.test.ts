import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, it } from 'vitest'
import { Project } from '../../../src/mcp/team/project.js'
import { scratch } from '../../support/fixtures.js'

function checkout() {
  const top = join(scratch(), 'my repo')
  mkdirSync(join(top, 'src'), { recursive: true })
  writeFileSync(join(top, '.git'), 'gitdir: elsewhere')
  return top
}

it('gives one path one name, however it is written and wherever the client stands', () => {
  const top = checkout()
  const link = join(scratch(), 'link')
  symlinkSync(top, link)
  const absolute = join(top, 'src/é.ts')
  const spellings = [
    './src/é.ts',
    'src//é.ts',
    '.\\src\\é.ts',
    ' src/x/../é.ts/ ',
    'src/e\u0301.ts',
    absolute,
  ]
  for (const typed of [...spellings, join(link, 'src/é.ts'), pathToFileURL(absolute).href])
    for (const folder of [top, link]) expect(new Project(folder).lockOn(typed), typed).toBe('src/é.ts')
  const below = new Project(join(checkout(), 'src'))
  expect([below.lockOn('é.ts'), below.lockOn('..'), below.pathOf('docs/a.md')]).toEqual([
    'src/é.ts',
    '.',
    '../docs/a.md',
  ])
})

it('takes a pattern only if it means a whole folder', () => {
  const project = new Project(checkout())
  const taken = {
    'src/**': 'src',
    'src/*': 'src',
    'src/**/*': 'src',
    '**': '.',
    'app/[id]/[...all].ts': 'app/[id]/[...all].ts',
  }
  for (const [typed, name] of Object.entries(taken)) expect(project.lockOn(typed)).toBe(name)
  const refused = {
    'src/*.ts': 'src',
    '**/*.ts': '.',
    'a/b/{x,y}.ts': 'a/b',
    'a/*/c': 'a',
    'a/f[0-9]': 'a',
    'a/b?': 'a',
    'a/*/*': 'a',
  }
  for (const [typed, folder] of Object.entries(refused))
    expect(() => project.lockOn(typed), typed).toThrow(`Use "${folder}" in its place`)
})

it.each(['/etc/passwd', '../other/a.ts', 'C:\\code\\a.ts', '~/a.ts'])(
  'refuses %s, which is outside',
  (typed) => {
    expect(() => new Project(checkout()).lockOn(typed)).toThrow('outside your project')
  },
)

it('names a file alike from above its repository and from a submodule, and a worktree like its repository', () => {
  const top = checkout()
  for (const [folder, link] of [
    ['lib', '../.git/modules/lib'],
    ['trees/fix', '../../.git/worktrees/fix'],
  ]) {
    mkdirSync(join(top, folder), { recursive: true })
    writeFileSync(join(top, folder, '.git'), `gitdir: ${link}\n`)
  }
  const names = [
    new Project(top).lockOn('lib/x.ts'),
    new Project(join(top, '..')).lockOn(join(top, 'lib/x.ts')),
    new Project(join(top, 'lib')).lockOn('x.ts'),
    new Project(join(top, 'trees/fix')).lockOn('lib/x.ts'),
  ]
  expect(new Set(names)).toEqual(new Set(['lib/x.ts']))
  const below = new Project(join(top, 'src'))
  expect(['.', 'src', 'a b'].map((lock) => below.show(lock))).toEqual(['the whole project', './', '"../a b"'])
})

it.each(['  ', 'a.ts, b.ts', 'a.ts\nb.ts', 'a.ts:10-20', 'a.ts#L3'])(
  'refuses %j, which would protect nothing',
  (typed) => {
    expect(() => new Project(checkout()).lockOn(typed)).toThrow('is not a path')
  },
)
