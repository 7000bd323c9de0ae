import { expect, it } from 'vitest'
import { startSoloTeam } from '../support/commands.js'
import { ask } from '../support/http.js'

const MARKUP = '<img src=x>'

it("shows a team's tasks with all their text as text, and links only to pages that exist", async () => {
  const { node } = await startSoloTeam()
  const { id } = await node.tasks.create(MARKUP, { title: 'Build', input: MARKUP, key: MARKUP })
  await node.tasks.create('ci', { title: 'Ship', after: [id] })
  await node.tasks.create('ci', { title: 'Later', delayMs: 3_600_000 })
  await node.tasks.cancel((await node.tasks.create('ci', { title: 'Dropped' })).id)
  await node.tasks.claim(id)
  await node.tasks.renew(id, { progress: MARKUP })
  await node.tasks.fail(id, { error: `no ${MARKUP}` })

  const { url } = await node.openConsole()
  const paths = new Set(['tasks', 'inbox'])
  const pages = {}
  for (const path of paths) {
    const { status, body } = await ask(url + path)
    expect([path, status, body.includes(MARKUP)]).toEqual([path, 200, false])
    pages[path] = body
    for (const [, link] of body.matchAll(/href="((?:tasks?|channel)\?[^"]*)"/g)) paths.add(link)
  }
  expect(pages.tasks).toMatch(/waiting.*Later.*failed.*Ship.*Build.*cancelled.*Dropped/s)
  expect(pages['tasks?channel=ci']).not.toContain('Build')
  expect(pages[`task?id=${id}`]).toMatch(
    /Progress.*Input.*Attempts.*@lead began .* failed after .*no &lt;img/s,
  )
})
