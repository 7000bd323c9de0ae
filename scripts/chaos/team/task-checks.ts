// What must hold of a team's tasks, by the record's steps, the workers' own histories and the members' reports.
import { isDeepStrictEqual } from 'node:util'
import type { Json, Task } from '../../../dist/index.js'
import { LIMITS } from '../../../dist/protocol/limits.js'
import { type Draft, isEnded } from '../../../dist/protocol/team/tasks/rows.js'
import type { Grant } from '../../../dist/protocol/team/tasks/task-rules.js'
import type { Step } from './replay.js'

/** One start of a handler. */
export interface TaskRun {
  id: string
  generation: number
  /** The results of its dependencies, if it was given them. */
  given?: Record<string, Json>
  returned?: string
}

export interface TaskHistory {
  /** What `create` answered. */
  created: { id: string; key?: string }[]
  runs: TaskRun[]
  /** The results that a worker was told were accepted. */
  acknowledged: { id: string; result: Json }[]
}

interface Story {
  draft: Draft
  createdAt: number
  generation: number
  retries: number
  isTouched: boolean
  accepted?: { generation?: number; result: Json }
}

type Finding = [check: string, message: string]

/** `reports` has each member's list of tasks. `time` is the record's, after those were read. */
export function checkTasks(
  steps: Step[],
  history: TaskHistory,
  reports: Task[][],
  time: number,
): Record<string, string[]> {
  const stories = new Map<string, Story>()
  const found: Record<string, string[]> = {}
  const findings = [
    ...checkRecord(steps, stories),
    ...checkCallers(history, stories),
    ...checkReports(reports, stories, time),
  ]
  for (const [check, message] of findings) found[check] = [...(found[check] ?? []), message]
  return found
}

function mayBeDropped({ createdAt }: Story, time: number): boolean {
  return createdAt + LIMITS.endedTaskMs <= time
}

/** Fills `stories` as it goes. */
function* checkRecord(steps: Step[], stories: Map<string, Story>): Generator<Finding> {
  for (const { operation, result, header } of steps) {
    const { time } = header
    if (operation.op === 'create' && !stories.has(result as string)) {
      for (const [id, story] of stories)
        if (operation.key && story.draft.key === operation.key && !mayBeDropped(story, time))
          yield ['oneTaskPerKey', `The key ${operation.key} made both ${id} and ${result}.`]
      stories.set(result as string, {
        draft: operation,
        createdAt: time,
        generation: 0,
        retries: 0,
        isTouched: false,
      })
    } else if (operation.op === 'next' && result) yield* checkGrant(result as Grant, time, stories)
    else if (operation.op === 'cancel' || operation.op === 'retry') {
      const story = stories.get(operation.id) as Story
      story.isTouched = true
      if (operation.op === 'retry') story.retries++
    } else if (operation.op === 'submit') {
      const story = stories.get(operation.id) as Story
      const accepted = { generation: operation.generation, result: JSON.parse(operation.result) }
      story.accepted ??= accepted
      // A report whose outcome was unknown is sent again, and is then the same.
      if (!isDeepStrictEqual(story.accepted, accepted))
        yield ['oneResult', `Two results of ${operation.id} were accepted.`]
      if (accepted.generation !== story.generation)
        yield ['oneResult', `A result of an old claim of ${operation.id} was accepted.`]
    }
  }
}

function* checkGrant([id, generation]: Grant, time: number, stories: Map<string, Story>): Generator<Finding> {
  const story = stories.get(id) as Story
  const { after = [], delayMs = 0, priority = 0 } = story.draft
  if (story.accepted) yield ['oneResult', `${id} was claimed after it was completed.`]
  if (generation <= story.generation) yield ['tokensRise', `The generation of ${id} did not rise.`]
  for (const dependency of after)
    if (!stories.get(dependency)?.accepted)
      yield ['startsInTurn', `${id} was claimed before ${dependency} was completed.`]
  if (story.retries === 0 && time < story.createdAt + delayMs)
    yield ['startsInTurn', `${id} was claimed before its delay was over.`]
  for (const [other, { draft, isTouched }] of stories) {
    const isSurelyOpen = !isTouched && !draft.after?.length && !draft.delayMs
    if (isSurelyOpen && (draft.priority ?? 0) > priority)
      yield ['startsInTurn', `${id} was claimed before ${other}, whose priority is higher.`]
  }
  Object.assign(story, { generation, isTouched: true })
}

function* checkCallers(
  { created, runs, acknowledged }: TaskHistory,
  stories: Map<string, Story>,
): Generator<Finding> {
  for (const { id, key } of created) {
    if (!stories.has(id)) yield ['acknowledgedIsKept', `${id} was created, and is not in the record.`]
    else if (stories.get(id)?.draft.key !== key)
      yield ['oneTaskPerKey', `The key ${key} gave ${id}, which has another.`]
  }
  for (const { id, result } of acknowledged)
    if (stories.get(id)?.accepted?.result !== result)
      yield ['acknowledgedIsKept', `The result ${result} of ${id} is not the record's.`]
  for (const [id, { draft, retries, accepted }] of stories) {
    const own = runs.filter((run) => run.id === id)
    const allowed = (draft.maxAttempts ?? (draft.repeatable ? Infinity : 1)) * (1 + retries)
    if (own.length > allowed)
      yield ['runsAsAllowed', `${id} ran ${own.length} times, and was allowed ${allowed}.`]
    if (new Set(own.map(({ generation }) => generation)).size < own.length)
      yield ['runsAsAllowed', `One claim of ${id} ran twice.`]
    if (
      accepted &&
      own.find(({ generation }) => generation === accepted.generation)?.returned !== accepted.result
    )
      yield ['oneResult', `The result of ${id} is not what its worker returned.`]
    const results = Object.fromEntries(
      draft.after?.map((each) => [each, stories.get(each)?.accepted?.result]) ?? [],
    )
    if (own.some(({ given }) => given && !isDeepStrictEqual(given, results)))
      yield ['startsInTurn', `${id} ran without the results of its dependencies.`]
  }
}

function* checkReports(reports: Task[][], stories: Map<string, Story>, time: number): Generator<Finding> {
  for (const [node, tasks] of reports.entries()) {
    for (const [id, story] of stories) {
      const task = tasks.find((each) => each.id === id)
      if (!task) {
        if (!mayBeDropped(story, time)) yield ['acknowledgedIsKept', `Node ${node} does not list ${id}.`]
      } else if (!isEnded(task.status))
        yield ['everyTaskEnds', `On node ${node}, ${id} is still ${task.status}.`]
      else if (
        task.resultPayload !== story.accepted?.result ||
        (task.status === 'completed') !== Boolean(story.accepted)
      )
        yield ['oneResult', `On node ${node}, ${id} is ${task.status} with another result than the record's.`]
    }
  }
}
