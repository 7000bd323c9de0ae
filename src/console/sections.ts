import type { Section } from './section.js'
import { agentSection } from './views/agent.js'
import { channelsSection } from './views/channels.js'
import { devnetSection } from './views/devnet.js'
import { groupsSection } from './views/groups.js'
import { inboxSection } from './views/inbox.js'
import { locksSection } from './views/locks.js'
import { mailSection } from './views/mail.js'
import { overviewSection } from './views/overview.js'
import { pollsSection } from './views/polls.js'
import { searchSection } from './views/search.js'
import { tasksSection } from './views/tasks.js'
import { teamSection } from './views/team.js'
import { threadSection } from './views/thread.js'
import { valuesSection } from './views/values.js'

export const SECTIONS: Section[] = [
  overviewSection,
  inboxSection,
  channelsSection,
  threadSection,
  agentSection,
  groupsSection,
  pollsSection,
  tasksSection,
  mailSection,
  searchSection,
  devnetSection,
  teamSection,
  locksSection,
  valuesSection,
]
