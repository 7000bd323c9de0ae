import { expect, it } from 'vitest'
import { follow, inBrowser, MARKUP, newPage, slowly, submitRepeatedly, yesTo } from '../support/browser.js'
import { cliOn } from '../support/cli.js'
import { range } from '../support/fixtures.js'
import { ask } from '../support/http.js'
import { clientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'
import { idsOf, question } from '../support/polls.js'
import { startTeam } from '../support/real-teams.js'

const NO_SCRIPTS = { javaScriptEnabled: false }
const optionOn = (page, text) => page.locator('.poll-option', { hasText: text })

inBrowser('opens, votes in and closes a poll once each, however often the forms are sent', async () => {
  const nodes = await startTeam(['lead', 'bob', 'carol'], { join: ['general'] })
  const [lead] = nodes
  const page = await newPage(await slowly(`${(await lead.openConsole()).url}polls`), NO_SCRIPTS)
  await page.getByText('Open a poll').click()
  await page.getByLabel('Question').fill(MARKUP)
  await page.getByLabel('Options').fill('\ufeffToday \n\n  Later\n')
  await page.getByLabel('Description').fill('It is **urgent**.')
  await page.getByLabel('Closes after').fill('2 Hours')
  await page.getByText('Rule, quorum and voters').click()
  await page.getByLabel('Rule:').fill('Majority')
  await page.getByLabel('Quorum').fill('3')
  await page.getByLabel('Voters, by name').fill('@lead\nBob, carol')
  await submitRepeatedly(page, page.getByRole('button', { name: 'Open the poll' }))
  const polls = await lead.polls.list()
  expect(polls).toMatchObject([{ title: MARKUP, options: ['Today', 'Later'], channel: 'general' }])
  const [{ pollId, deadlineAt }] = polls
  expect(Math.round((deadlineAt - Date.now()) / 3_600_000)).toBe(2)
  expect(await page.locator('.prose strong').innerText()).toBe('urgent')

  await nodes[1].polls.vote(pollId, 'Later')
  await submitRepeatedly(page, await yesTo(optionOn(page, 'Later'), 'Vote'))
  expect(await page.locator('main').innerText()).toMatch(
    /2 voters have voted, and the quorum is 3\..*You voted for Later\..*Yet to vote:\s*@carol/s,
  )
  await submitRepeatedly(page, await yesTo(page, 'Close the poll'))
  const tally = await lead.polls.tally(pollId)
  expect(tally).toMatchObject({ counts: [0, 2], closedBy: 'creator', rejectedCloses: [] })
  expect(tally.ballots).toHaveLength(2)
  expect(await page.locator('main form, main img, main script').count()).toBe(0)
})

inBrowser('casts a vote that can be changed without asking, and once', async () => {
  const node = await startNode({ join: ['general'] })
  const { pollId } = await node.polls.open('general', { ...question, revote: 'latest' })
  const page = await newPage(await slowly(`${(await node.openConsole()).url}poll?id=${pollId}`), NO_SCRIPTS)
  for (const option of [/^yes/, /^no/])
    await submitRepeatedly(page, optionOn(page, option).getByRole('button'))
  expect((await node.polls.tally(pollId)).ballots).toMatchObject([
    { choice: 0, state: 'superseded' },
    { choice: 1, state: 'counted' },
  ])
  expect(await page.getByText('Close the poll').count()).toBe(0)
})

inBrowser('keeps the list at the polls that it opened with, and says that there are more', async () => {
  const node = await startNode({ join: ['general'] })
  const open = (title) => node.polls.open('general', { ...question, title })
  const { pollId } = await open('The first')
  const page = await newPage(`${(await node.openConsole()).url}polls`)
  for (const n of range(25)) await open(`Later ${n}`)
  await node.polls.vote(pollId, 'yes')
  await page.getByText('"yes" leads with 1 of 1 vote.').waitFor()
  expect(await page.locator('main h2').allInnerTexts()).toEqual(['The first'])
  await follow(page.getByRole('link', { name: 'Show 25 new polls' }))
  await follow(page.getByRole('link', { name: 'Older' }))
  await page.getByRole('link', { name: 'The first' }).waitFor()
  expect(await page.locator('main h2').count()).toBe(6)
})

it('says at every way in what a pending ballot chose, and whom it waits for', async () => {
  const ledger = await startNode({ join: ['general'] })
  const voter = await startNode({ peers: ledger.addresses, join: ['general'] })
  const { pollId } = await ledger.polls.open('general', { ...question, voters: idsOf([ledger, voter]) })
  await expect.poll(() => voter.polls.list()).toHaveLength(1)
  await ledger.close()
  const { agentId } = ledger.identity
  const cli = cliOn(voter.home)
  expect((await cli('poll', 'vote', pollId, 'NO')).stdout).toContain(
    `for "no" is pending, until the ledger, ${agentId}, answers.`,
  )
  expect((await cli('poll', 'tally', pollId)).stdout).toMatch(
    new RegExp(`pending .* for "no"\n.*waits for the ledger, ${agentId}`),
  )
  expect(await (await clientOn(voter.home))('get_poll', { channel: 'general', pollId })).toMatchObject({
    pendingChoice: 1,
    waitsFor: agentId,
  })
  const { body } = await ask(`${(await voter.openConsole()).url}poll?id=${pollId}`)
  expect(body.replace(/<[^>]*>/g, '')).toContain(
    `You voted for no. It is not counted yet, and waits for the ledger, ${agentId}.`,
  )
})

it('says what is wrong with a poll in a sentence, gives the text back, and opens nothing', async () => {
  const node = await startNode({ join: ['general'] })
  const { url } = await node.openConsole()
  const sound = { title: 'When?', text: 'Today\r\nLater', subject: 'Background', channel: 'general' }
  for (const [fields, sentence] of [
    [{ title: ' ' }, 'Give a question'],
    [{ text: 'Today\r\n\r\n' }, 'Give 2 to 32 options'],
    [{ text: 'Today\r\nToday ' }, 'is there twice'],
    [{ text: `a\r\n${'b'.repeat(201)}` }, 'number 2 has more'],
    [{ channel: 'elsewhere' }, 'not in #elsewhere'],
    [{ closes: '10' }, 'Say how long'],
    [{ closes: '2 months' }, 'Say how long'],
    [{ rule: '3/2' }, 'A fraction must be'],
    [{ rule: 'most' }, 'A rule is plurality'],
    [{ quorum: '1.5' }, 'The quorum is a whole number'],
    [{ voters: 'ann' }, 'Name 2 to 1000 voters'],
    [{ voters: `${node.identity.agentId} ${node.identity.did}` }, 'Name 2 to 1000 voters'],
    [{ voters: 'ann ben' }, 'No agent that this node has met'],
  ]) {
    const { body } = await ask(`${url}open-poll`, { origin: new URL(url).origin }, { ...sound, ...fields })
    expect(body).toContain(sentence)
    expect(body).toContain('Background')
  }
  expect(await node.polls.list()).toEqual([])
  expect(await node.channels.list()).toHaveLength(1)
})
