// The owner's custom steps, from the configuration file and the library.
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { unlessLate } from '../../core/async/deadline.js'
import { checkForm } from '../../protocol/alf/message.js'
import { type MailRefusal, refuse } from '../../protocol/alf/refusal.js'
import { checkStrictJson } from '../../protocol/alf/strict-json.js'
import type { AlfMessage } from '../../protocol/alf/types.js'
import { isRefusal, messageOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Findings, MailStep, StepResult } from './options.js'
import { type MailConfig, refuseIfLocked, SETTINGS_OF_STEP } from './settings.js'

/**
 * Those of the file come first. One from the library replaces any with its name, unless that is locked.
 * @throws {RookeryError} `invalid_config`, `invalid_input` or `locked`.
 */
export async function loadSteps(home: string, config: MailConfig, given: MailStep[]): Promise<MailStep[]> {
  const steps = new Map<string, MailStep>()
  for (const path of config.steps ?? []) {
    const file = resolve(home, path)
    const module = await import(pathToFileURL(file).href).catch((error) => {
      throw new RookeryError('invalid_config', `The mail step ${file} does not load: ${messageOf(error)}`)
    })
    if (!isStep(module.default))
      throw new RookeryError('invalid_config', `The default export of ${file} ${IS_NO_STEP}`)
    steps.set(module.default.name.toLowerCase(), module.default)
  }
  const unknown = config.locked?.find((name) => !steps.has(name) && !Object.hasOwn(SETTINGS_OF_STEP, name))
  if (unknown)
    throw new RookeryError('invalid_config', `mail.locked names "${unknown}", and there is no such step.`)
  for (const step of given) {
    if (!isStep(step)) throw new RookeryError('invalid_input', `One of mail.steps ${IS_NO_STEP}`)
    refuseIfLocked(config, step.name)
    steps.set(step.name.toLowerCase(), step)
  }
  return [...steps.values()]
}

const IS_NO_STEP = 'needs a name, and an incoming or outgoing function.'

function isStep(value: Partial<MailStep> | undefined): value is MailStep {
  return (
    typeof value?.name === 'string' &&
    [value.incoming, value.outgoing].some((side) => typeof side === 'function')
  )
}

/** With findings, the incoming side runs. A step works on a copy, and the first refusal ends the run. */
export async function runSteps(
  steps: MailStep[],
  original: AlfMessage,
  warn: (message: string) => void,
  findings?: Findings,
): Promise<{ message: AlfMessage } | MailRefusal> {
  let message = original
  for (const step of steps.filter((each) => (findings ? each.incoming : each.outgoing))) {
    const copy = structuredClone(message)
    try {
      const result = await inTime(
        findings ? step.incoming?.(copy, structuredClone(findings)) : step.outgoing?.(copy),
      )
      if (result && 'refuse' in result) {
        if (typeof result.refuse !== 'string') throw new Error('"refuse" must be text')
        const status = Number.isSafeInteger(result.status) ? Number(result.status) : 403
        return { reason: 'rejected', status, message: `${step.name}: ${result.refuse}` }
      }
      if (result && !result.message) throw new Error('it must return nothing, { message } or { refuse }')
      if (result) message = validated(result.message, original)
    } catch (error) {
      // What was thrown is for the owner, and not for a sender.
      warn(`The mail step "${step.name}" failed: ${messageOf(error)}`)
      return refuse('rejected', `the step ${step.name} failed`)
    }
  }
  return { message }
}

async function inTime(result: unknown): Promise<StepResult> {
  const done = await unlessLate(Promise.all([result]), LIMITS.stepMs)
  return done ? (done[0] as StepResult) : { refuse: 'it took too long', status: 503 }
}

/** Why a value that code on this node has made cannot be sent as a message, if it cannot. */
export function checkMessage(message: AlfMessage): MailRefusal | undefined {
  const json = checkStrictJson(message)
  return isRefusal(json) ? json : checkForm(message)
}

function validated(message: AlfMessage, { id, from }: AlfMessage): AlfMessage {
  const refusal = checkMessage(message)
  if (refusal) throw new Error(`what it returned is no message: ${refusal.message}`)
  if (message.id !== id || message.from !== from) throw new Error('it changed id or from')
  return message
}
