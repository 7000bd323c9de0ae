import { expect } from 'vitest'
import { signed } from './fixtures.js'

export const patiently = { waitMs: 90_000 }
export const question = { title: 'Ship it?', options: ['yes', 'no'] }
export const idsOf = (nodes) => nodes.map((node) => node.identity.agentId)
export const ballotIn = ({ pollId, pollHash }, key, choice = 0) =>
  signed(key, { type: 'vote', payload: { pollId, pollHash, choice } })

export async function sameFinalTally(nodes, pollId) {
  const [first, ...others] = await Promise.all(nodes.map((node) => node.polls.tally(pollId, patiently)))
  expect(first.final).toBe(true)
  for (const { tallyId, final } of others)
    expect({ tallyId, final }).toEqual({ tallyId: first.tallyId, final: true })
  return first
}

export const titlesOf = async (node, filter) => (await node.polls.list(filter)).map(({ title }) => title)

/** Opens a poll, and has each of the voters say yes. */
export async function decide(creator, voters, terms = {}) {
  const { pollId } = await creator.polls.open('plans', { ...question, ...terms })
  for (const voter of voters) await voter.polls.vote(pollId, 'yes')
  return pollId
}
