import { join } from 'node:path'
import { expect, it } from 'vitest'
import { defineFeature } from '../../dist/core/feature.js'
import { FEATURES } from '../../dist/node/features.js'
import { run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { startNode } from '../support/simulated.js'

it('runs a node with channels alone, and loads no code of any feature', async () => {
  const { stdout, stderr, status } = await run(process.execPath, [
    join(import.meta.dirname, 'channels-alone.mjs'),
    scratch(),
  ])
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 })
  expect(stdout).toContain('Bob read hello')
  expect(stdout).toContain('/dist/core/channels/channels.js')
  expect(stdout).not.toContain('/dist/features/')
})

it('starts a feature after those that it needs, and stops it before them, even if one fails to stop', async ({
  onTestFinished,
}) => {
  const steps = []
  const traced = (name, needs) =>
    defineFeature({
      needs,
      create: (_, services) => [name, ...Object.values(services)].join(' on '),
      load: (service) => steps.push(`load ${service}`),
      start: (service) => steps.push(`start ${service}`),
      stop(service) {
        steps.push(`stop ${service}`)
        throw new Error(`${name} is stuck`)
      },
    })
  FEATURES.push(traced('top', { base: traced('base', {}) }))
  onTestFinished(() => FEATURES.pop())

  const node = await startNode()
  await expect(node.close()).rejects.toThrow('top is stuck')
  expect(steps).toEqual([
    'load base',
    'load top on base',
    'start base',
    'start top on base',
    'stop top on base',
    'stop base',
  ])
})
