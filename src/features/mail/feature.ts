import { defineFeature } from '../../core/feature.js'
import type { HomeFiles } from '../../core/parts.js'
import type { Finding, Resolver } from '../../core/reports.js'
import { transferFeature } from '../transfer/feature.js'
import { checkClock } from './clock.js'
import { mailOperations } from './operations.js'
import type { MailStep } from './options.js'
import { MailService } from './service.js'
import type { MailConfig } from './settings.js'

export interface MailSetup {
  config: MailConfig
  steps: MailStep[]
  resolver: Resolver | undefined
  homeFiles: HomeFiles
  /** Remembers a change of the settings for later starts. */
  saveConfig(change: (saved: MailConfig) => MailConfig): Promise<void>
}

/** ALF mail, over the mesh and over HTTP, with cards and attestations. */
export const mailFeature = defineFeature({
  needs: { transfer: transferFeature },
  operations: mailOperations,
  create: (core, { transfer }, setup: MailSetup) => new MailService(core, transfer.files, setup),
  load: (mail) => mail.serve(),
  start: (mail) => mail.start(),
  settle: (mail) => mail.presence.settle(),
  stop: (mail) => mail.stop(),
  status: ({ inboxUrl }) => (inboxUrl ? { inboxUrl } : {}),
  async diagnose(mail, core): Promise<Finding[]> {
    const [clock] = await Promise.all([checkClock(core, mail), mail.presence.checkRecord()])
    return [...clock, ...checkWeb(mail)]
  },
  metrics: ({ inbox, outbox }) => [
    ['rookery_mail_received_total', 'Mails that have arrived in this home.', inbox.tip],
    [
      'rookery_mail_outbox_messages',
      'Mails, acknowledgements and relayed messages that wait.',
      outbox.queue.size,
    ],
  ],
})

function checkWeb({ inboxUrl, registration: { trouble } }: MailService): Finding[] {
  if (trouble) return [{ check: 'web', level: 'warning', message: trouble }]
  return inboxUrl ? [{ check: 'web', level: 'ok', message: `It takes mail at ${inboxUrl}.` }] : []
}
