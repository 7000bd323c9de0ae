import type { SendLimits } from '../features/budget/budget.js'
import type { StartOptions } from '../node/options.js'
import type { TeamEntry } from '../runtime/local-team/agent.js'

/** A server on a home has all of these, and `--tools` adds some to a team's own. */
export const TOOL_SETS = [
  'node',
  'channels',
  'inbox',
  'mail',
  'groups',
  'files',
  'polls',
  'tasks',
  'dms',
] as const
export type ToolSet = (typeof TOOL_SETS)[number]

export interface McpOptions {
  version: string
  /** With `team`, the server chooses a home itself. */
  home: string
  team?: TeamEntry & { project: string | undefined }
  toolSets: readonly ToolSet[]
  readOnly: boolean
  wake: boolean
  sendLimits: SendLimits
  node: StartOptions
}
