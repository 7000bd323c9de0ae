import { existsSync, readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import MarkdownIt from 'markdown-it'
import { expect, it } from 'vitest'
import { ROOT } from '../support/cli.js'
import { read } from '../support/project.js'

const DOCS = readdirSync(join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`)
const PAGES = ['README.md', 'CONTRIBUTING.md', 'SECURITY.md', 'bootstrap/README.md', ...DOCS]

/** A page's relative links, and the anchors that GitHub gives its headings. */
function parse(page) {
  const tokens = new MarkdownIt().parse(read(page), {})
  const links = tokens
    .flatMap(({ children }) => children ?? [])
    .map((token) => token.attrGet('href') ?? token.attrGet('src'))
    .filter((target) => target && !URL.canParse(target))
    .map((target) => target.split('#'))
    .map(([path, anchor]) => ({ path: path ? join(dirname(page), path) : page, anchor }))
  const anchors = tokens
    .filter((_, index) => tokens[index - 1]?.type === 'heading_open')
    .map(({ content }) =>
      content
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, '')
        .replaceAll(' ', '-'),
    )
  return { links, anchors }
}

const parsed = new Map(PAGES.map((page) => [page, parse(page)]))

it('has a file and a heading for every relative link', () => {
  const resolves = ({ path, anchor }) =>
    anchor ? parsed.get(path)?.anchors.includes(anchor) : existsSync(join(ROOT, path))
  const links = [...parsed].flatMap(([page, { links }]) => links.map((link) => ({ page, ...link })))
  expect(links).toContainEqual({ page: 'README.md', path: 'docs/README.md', anchor: 'guides' })
  expect(links.filter((link) => !resolves(link))).toEqual([])
})

it('lists every page in the index', () => {
  const listed = parsed.get('docs/README.md').links.map(({ path }) => path)
  expect(DOCS.filter((page) => !listed.includes(page))).toEqual(['docs/README.md'])
})
