import { z } from 'zod'
import type { Link } from '../../../control/link.js'
import { OWNER } from '../../../core/home/paths.js'
import { codeOf, RookeryError } from '../../../protocol/errors.js'
import { MAIN_CHANNEL } from '../../../runtime/local-team/owner.js'
import { pollIdIn } from '../ids.js'
import { pollId, pollLine } from '../lines.js'
import { keyOf } from '../news.js'
import { teamTool } from '../tool.js'

/** A poll closes early only when all its voters have voted, so those who cannot answer are left out. */
async function agentsOnline(link: Link): Promise<string[]> {
  await link.call('team.catchUp', {})
  const online = (await link.call('agents.list', { online: true })).flatMap(({ handle, did }) =>
    handle === OWNER ? [] : did,
  )
  if (online.length > 1) return online
  throw new RookeryError(
    'invalid_input',
    'No other agent is online. Name at least two voters, or decide by yourself.',
  )
}

export const pollTools = {
  team_open_poll: teamTool({
    description:
      'Puts a question to a vote. It closes when all have voted or time is up, and its outcome comes as news.',
    effect: 'sends',
    input: {
      question: z.string().min(1),
      options: z.array(z.string()).min(2),
      voters: z.array(z.string()).optional().describe('Names. By default all who are online, you too'),
      minutes: z.number().positive().default(10),
    },
    async run({ question: title, options, voters: named, minutes }, { link, news, signal }) {
      const voters = named?.length ? named : await agentsOnline(link)
      const draft = {
        channel: MAIN_CHANNEL,
        title,
        options,
        voters,
        closesInMs: Math.ceil(minutes * 60_000),
        creatorClose: true,
      }
      const poll = await link.call('polls.open', draft)
      const standing = await link.call('polls.show', { poll: poll.pollId })
      news.show([keyOf.poll(poll)], signal)
      return `Opened ${pollId(poll.pollId)} for ${standing.voters?.length} voters.${standing.mayVote ? ' Cast your own vote with team_vote.' : ''}`
    },
  }),

  team_vote: teamTool({
    description: 'Votes in a poll, once.',
    effect: 'works',
    input: { id: z.string().trim().min(1), choice: z.string().describe("An option's text") },
    async run({ id, choice }, { link, news, signal }) {
      const { tally } = await link.call('polls.show', { poll: pollIdIn(id) })
      await link.call('polls.vote', { poll: tally.pollId, option: choice }, signal).catch((error) => {
        if (codeOf(error) !== 'invalid_choice') throw error
        throw new RookeryError('invalid_choice', `choice must be the text of an option: ${pollLine(tally)}.`)
      })
      const after = (await link.call('polls.show', { poll: tally.pollId })).tally
      news.show([keyOf.poll(tally), keyOf.poll(after)], signal)
      return `Your vote is counted.\n${pollLine(after)}`
    },
  }),
}
