// What a model should do after each refusal. The node's own errors name no tool.
import type { ErrorCode } from '../../protocol/errors.js'

const TAKE_ANOTHER = 'Call team_take_task with no id for one that is ready.'
const TAKE_FIRST = 'Take it with team_take_task first, if team_list_tasks shows it as open.'
const RETRY = 'Whoever added it can call team_finish_task with the outcome retry. Or add a new task.'
const SEE_POLL = 'There is nothing to do. team_read with its id shows how it stands.'
const TELL_USER = 'You cannot mend this with these tools. Tell your user.'

const REMEDIES: Partial<Record<ErrorCode, string>> = {
  // The messages of these two say it themselves.
  version_mismatch: '',
  invalid_choice: '',
  budget_spent: 'Tasks, reservations, notes and votes still work.',
  invalid_input: 'Correct the arguments, and call again.',
  too_large: 'Send less, or split it.',
  limit_exceeded: 'Release or finish some of what you hold, or tell your user.',
  ambiguous_id: 'Give the whole id, as a result showed it.',
  unknown_channel: 'team_status lists the channels, and team_post makes a new one.',
  lock_held:
    'Do not edit those. Do other work, ask the holder with team_ask, or call again with waitSeconds.',
  already_claimed: TAKE_ANOTHER,
  task_waiting: TAKE_ANOTHER,
  task_completed: TAKE_ANOTHER,
  already_yours: 'Go on with it. team_read with its id gives its details.',
  already_open: 'Anyone can take it with team_take_task.',
  task_cancelled: `Stop working on it. ${TAKE_ANOTHER}`,
  task_failed: RETRY,
  awaiting_reopen: RETRY,
  dependency_failed: 'Call team_finish_task on that one with the outcome retry.',
  not_claimant: TAKE_FIRST,
  lease_expired: TAKE_FIRST,
  stale_generation: TAKE_FIRST,
  not_admin: 'Only its author, or your user, can retract it. Ask the author with team_mail.',
  not_allowed: 'Ask its author, with team_mail.',
  not_creator: 'Ask whoever added it, with team_mail.',
  already_voted: SEE_POLL,
  poll_closed: SEE_POLL,
  not_in_electorate: SEE_POLL,
  no_quorum: 'Try again in a few seconds. If that fails too, tell your user.',
  busy: 'Try again in a few seconds.',
  outcome_unknown: 'Before you repeat it, see with team_status or team_list_tasks whether it took effect.',
  not_running: 'Try once more. If that fails too, tell your user.',
}

/** Where to look for a name or an id that was not found, by the tool that was called. */
const SOURCES: [tools: RegExp, advice: string][] = [
  [/task/, 'team_list_tasks gives the ids.'],
  [/mail|ask|open_poll/, 'team_status lists the members, and team_read with the id "mail" lists your mail.'],
  [/notes/, 'team_notes with no key lists the notes.'],
  [/vote/, 'team_status lists the polls that await you.'],
  [/./, 'Give an id exactly as a result showed it. team_read with no arguments lists the latest posts.'],
]

export function remedyFor(code: ErrorCode, tool: string): string {
  const remedy =
    code === 'not_found' ? SOURCES.find(([tools]) => tools.test(tool))?.[1] : (REMEDIES[code] ?? TELL_USER)
  return remedy ? ` ${remedy}` : ''
}
