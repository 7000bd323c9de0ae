import type { z } from 'zod'
import { LIMITS } from '../../protocol/limits.js'
import { fitting } from '../fitting.js'
import type { Call, Tool } from '../tool.js'
import type { News } from './news.js'
import type { Project } from './project.js'

/** What a team's tools have beyond the others. */
export interface TeamContext {
  news: News
  project(): Promise<Project>
  /** By key, the version of each note that this client has last read or written. */
  noteVersions: Map<string, number>
}

export type TeamCall = Call & TeamContext

export function teamTool<Input extends z.ZodRawShape>(definition: Tool<Input, string, TeamCall>): Tool {
  return definition as Tool
}

/** When a wait of this many seconds ends. Clients give up on a call after about a minute. */
export function endOfWait({ startedAt }: Call, seconds: number): number {
  return startedAt + Math.min(seconds * 1000, LIMITS.toolWaitMs)
}

/** As many lines as fit in a result. */
export function joinLines(lines: string[]): string {
  const shown = fitting(lines)
  const left = lines.length - shown.length
  return [...shown, ...(left > 0 ? [`${left} more lines are left out.`] : [])].join('\n')
}
