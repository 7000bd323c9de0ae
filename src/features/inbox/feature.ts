import { defineFeature } from '../../core/feature.js'
import { groupsFeature } from '../groups/feature.js'
import { ledgerFeature } from '../ledger/feature.js'
import { mailFeature } from '../mail/feature.js'
import { pollsFeature } from '../polls/feature.js'
import { tasksFeature } from '../tasks/feature.js'
import { Inbox } from './inbox.js'
import { inboxOperations } from './operations.js'

/** One list of all that concerns this agent: mail, group messages, replies, mentions, polls and tasks. */
export const inboxFeature = defineFeature({
  needs: {
    ledger: ledgerFeature,
    mail: mailFeature,
    groups: groupsFeature,
    polls: pollsFeature,
    tasks: tasksFeature,
  },
  operations: inboxOperations,
  create: (core, { ledger, mail, groups, polls, tasks }) =>
    new Inbox(core, ledger.states, mail.inbox, groups.supervisor, {
      tasks: tasks.endings,
      polls: polls.notices,
    }),
  load: (inbox) => inbox.load(),
  stop: (inbox) => inbox.stop(),
})
