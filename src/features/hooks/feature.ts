import { defineFeature, type Metric } from '../../core/feature.js'
import type { Finding } from '../../core/reports.js'
import { mailFeature } from '../mail/feature.js'
import { adviceOnDisabled, Hooks } from './hooks.js'
import { hooksOperations } from './operations.js'
import type { Hook } from './reports.js'

/** Calls the owner's URLs when something arrives, so that a sleeping agent wakes. */
export const hooksFeature = defineFeature({
  needs: { mail: mailFeature },
  operations: hooksOperations,
  create: (core, { mail }) => new Hooks(core, mail.inbox),
  load: (hooks) => hooks.start(),
  close: (hooks) => hooks.stop(),
  diagnose: (hooks) => hooks.list().flatMap(checkHook),
  metrics(hooks): Metric[] {
    const disabled = hooks.list().filter(({ status }) => status === 'disabled')
    return [
      ['rookery_hook_hints_total', 'Hints to wake hooks.', ['outcome', hooks.outcomes]],
      ['rookery_hooks_disabled', 'Wake hooks that failed too often.', disabled.length],
    ]
  },
})

function checkHook(hook: Hook): Finding[] {
  if (hook.status === 'disabled')
    return [{ check: 'hooks', level: 'problem', message: adviceOnDisabled(hook) }]
  const message = `The last hint to ${hook.hookId} failed: ${hook.lastError}.`
  return hook.failures > 0 ? [{ check: 'hooks', level: 'warning', message }] : []
}
