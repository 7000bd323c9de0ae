import { defineFeature } from '../../core/feature.js'
import { isGroupChannel } from '../../protocol/groups/names.js'
import { mailFeature } from '../mail/feature.js'
import type { MailService } from '../mail/service.js'
import { Groups } from './groups.js'
import { groupsOperations } from './operations.js'
import { GroupSupervisor } from './supervisor.js'

export interface GroupsService {
  groups: Groups
  supervisor: GroupSupervisor
  mail: MailService
}

/** Private groups, under a shared key or through a trusted relay. */
export const groupsFeature = defineFeature({
  needs: { mail: mailFeature },
  operations: groupsOperations,
  create(core, { mail }): GroupsService {
    const supervisor = new GroupSupervisor({ ...core, mail })
    const groups = new Groups(supervisor)
    core.channels.guardLeaving(async (name) =>
      isGroupChannel(name) ? groups.refuseIfNeeded(name) : undefined,
    )
    return { groups, supervisor, mail }
  },
  start: ({ supervisor }) => supervisor.start(),
  stop: ({ supervisor }) => supervisor.stop(),
})
