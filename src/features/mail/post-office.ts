import type { NodeParts } from '../../core/parts.js'
import type { MailSettings } from './options.js'
import type { MailConfig } from './settings.js'

/** What the parts of mail share. `config` and `settings` are replaced when they change. */
export interface PostOffice extends NodeParts {
  config: MailConfig
  settings: MailSettings
  /** Aborts when the node stops. */
  stopping: AbortSignal
}
