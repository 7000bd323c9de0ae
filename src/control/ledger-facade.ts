import type { BallotProof } from '../protocol/polls/reports.js'
import type { Polls, Tasks } from './ledger-interface.js'
import type { Link } from './link.js'
import { asPayload } from './plain-json.js'

export function pollsOver(link: Link): Polls {
  return {
    open: (channel, poll) => link.call('polls.open', { ...poll, channel }),
    vote: (poll, option, { signal, waitMs } = {}) =>
      link.call('polls.vote', { poll, option, waitMs }, signal),
    close: (poll, { signal, waitMs } = {}) => link.call('polls.close', { poll, waitMs }, signal),
    tally: async (poll, { signal, ...options } = {}) =>
      (await link.call('polls.tally', { ...options, poll }, signal)).tally,
    prove: async (poll, prove, { signal, ...options } = {}) =>
      (await link.call('polls.tally', { ...options, poll, prove }, signal)).proof as BallotProof,
    export: (poll) => link.call('polls.export', { poll }),
    list: (options) => link.call('polls.list', { ...options }),
    resume: (poll) => link.call('polls.resume', { poll }),
  }
}

export function tasksOver(link: Link): Tasks {
  return {
    create: (channel, task) => link.call('tasks.create', { ...task, channel }),
    claim: (task, { signal, waitMs } = {}) => link.call('tasks.claim', { task, waitMs }, signal),
    release: (task, { signal, ...options } = {}) => link.call('tasks.release', { ...options, task }, signal),
    reopen: (task, { signal, waitMs } = {}) => link.call('tasks.reopen', { task, waitMs }, signal),
    show: (task, { signal, waitMs } = {}) => link.call('tasks.show', { task, waitMs }, signal),
    list: (options) => link.call('tasks.list', { ...options }),
    resume: (task) => link.call('tasks.resume', { task }),
    submit: async (task, result, { signal, ...options } = {}) =>
      link.call('tasks.submit', { ...options, task, result: asPayload(result, 'submit') }, signal),
  }
}
