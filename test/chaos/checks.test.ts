import { describe, expect, it } from 'vitest'
import { judge } from '../../scripts/chaos/checks/judge.js'
import { History } from '../../scripts/chaos/history.js'

const items = (...names) => names.map((name, index) => ({ cursor: index + 1, name }))
const grant = (node, generation, claimedAt) => ({
  task: 'task',
  node,
  generation,
  claimedAt,
  leaseEndsAt: claimedAt + 60,
})

/** Two nodes that did everything right, with one of each thing that is checked. */
function goodRun() {
  const history = Object.assign(new History(2), {
    sent: [
      { name: 'post', from: 0, feed: 'general', to: [0, 1], cursor: 1 },
      { name: 'letter', from: 0, feed: 'mail', to: [1], mail: { id: 'msg', to: 1 } },
      { name: 'secret', from: 0, feed: 'shared-key', to: [0, 1] },
    ],
    read: [{}, { general: items('post', 'other') }],
    polls: [{ id: 'poll', creator: 0, ledger: 0, isBackdated: false }],
    counted: [{ poll: 'poll', ballot: 'ballot' }],
    finals: [{ pollId: 'poll', tallyId: 'tally' }],
    tasks: [{ id: 'task', creator: 0 }],
    grants: [grant(0, 1, 0), grant(1, 2, 60), grant(0, 3, 70)],
    releases: [{ task: 'task', generation: 2 }],
    results: [{ task: 'task', result: 'done' }],
  })
  const report = () => ({ final: true, pending: [], faults: [] })
  const nodes = [0, 1].map((index) => ({
    did: `did:${index}`,
    feeds: {
      general: items('post', 'other'),
      'shared-key': items('secret'),
      mail: index === 1 ? items('letter') : [],
      inbox: index === 1 ? items('letter', 'secret') : [],
    },
    digests: { general: 'abc' },
    reusedSequences: 0,
    outbox: index === 0 ? [{ id: 'msg', to: 'did:1', state: 'delivered' }] : [],
    tallies: [
      {
        ...report(),
        pollId: 'poll',
        tallyId: 'tally',
        counts: [1, 0],
        ballots: [{ id: 'ballot', state: 'counted' }],
        equivocations: [],
      },
    ],
    tasks: [{ ...report(), id: 'task', status: 'completed', generation: 3, resultPayload: 'done' }],
  }))
  return { history, nodes, a: nodes[0], b: nodes[1] }
}

function failedChecks(spoil) {
  const run = goodRun()
  spoil(run)
  return [...new Set(judge(run.history, run.nodes).map(({ check }) => check))]
}

function bounce({ a, b }, reason) {
  Object.assign(a.outbox[0], { state: 'failed', reason })
  b.feeds.mail.pop()
  b.feeds.inbox.shift()
}

it('passes a good run', () => {
  expect(failedChecks(() => {})).toEqual([])
})

const BAD_RUNS = {
  noUnexpectedError: {
    'a crash': ({ history }) => history.errors.push('node 0 ended by itself (1)'),
  },
  keptByAuthor: {
    'a post that its author lost': ({ a }) => a.feeds.general.shift(),
    'a post that came back from a peer': ({ a }) =>
      Object.assign(a.feeds, { general: items('other', 'post') }),
    'a mail that left no trace in the outbox': ({ a }) => a.outbox.pop(),
  },
  stableCursors: {
    'an entry that was shown and then lost': ({ b }) => b.feeds.general.pop(),
    'an entry that a reader skipped': ({ history }) => history.read[1].general.shift(),
    'an entry that a reader got twice': ({ history }) =>
      history.read[1].general.push({ cursor: 2, name: 'other' }),
  },
  deliveredOnce: {
    'a mail that came twice': ({ b }) => Object.assign(b.feeds, { mail: items('letter', 'letter') }),
    'a reused sequence number': ({ a }) => a.reusedSequences++,
  },
  noContradiction: {
    "a fault of a poll's ledger": ({ a }) => a.tallies[0].faults.push({ kind: 'position_reused' }),
    "a fault of a task's ledger": ({ a }) => a.tasks[0].faults.push({ kind: 'answered_twice' }),
    'a second ballot with no ledger': ({ a }) => a.tallies[0].equivocations.push({ voter: 'a' }),
    'a final tally that changed': ({ history }) => history.finals.push({ pollId: 'poll', tallyId: 'other' }),
  },
  oneLiveClaim: {
    'one generation granted twice, though released': ({ history }) => history.grants.push(grant(0, 2, 61)),
    'a claim within a lease': ({ history }) => history.grants[1].claimedAt--,
    'a claim after no release': ({ history }) => history.releases.pop(),
  },
  digestsAgree: {
    'a digest that differs': ({ b }) => Object.assign(b.digests, { general: 'abd' }),
  },
  deliveredToAll: {
    'a group message that a member lacks': ({ b }) => b.feeds['shared-key'].pop(),
    'a mail that is called delivered, and is not': ({ b }) => b.feeds.mail.pop(),
    'a message that is not in the inbox': ({ b }) => b.feeds.inbox.pop(),
  },
  mailSettled: {
    'a mail that is still held': ({ a }) => Object.assign(a.outbox[0], { state: 'held' }),
    'a bounce': (run) => bounce(run, 'from_future'),
  },
  talliesAgree: {
    'a poll that a node lacks': ({ b }) => b.tallies.pop(),
    'a poll that is not final': ({ b }) => Object.assign(b.tallies[0], { final: false }),
    'a ballot that is never answered': ({ b }) => b.tallies[0].pending.push({ id: 'late' }),
    'a counted ballot that is gone': ({ b }) => b.tallies[0].ballots.pop(),
    'counts that differ': ({ b }) => b.tallies[0].counts.reverse(),
  },
  tasksAgree: {
    'a task that a node lacks': ({ b }) => b.tasks.pop(),
    'a granted claim that all have lost': ({ history }) => history.grants.push(grant(1, 4, 130)),
    'an accepted result that all have lost': ({ history }) =>
      history.results.push({ task: 'task', result: 'x' }),
    'a claim that is never answered': ({ b }) => b.tasks[0].pending.push({ id: 'late' }),
    'claimants that differ': ({ b }) => Object.assign(b.tasks[0], { claimedBy: 'another' }),
  },
}

describe.each(Object.entries(BAD_RUNS))('%s', (check, runs) => {
  it.each(Object.entries(runs))('fails on %s', (_, spoil) => {
    expect(failedChecks(spoil)).toContain(check)
  })
})
