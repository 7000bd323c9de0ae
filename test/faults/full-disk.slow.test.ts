import { join } from 'node:path'
import { expect, it } from 'vitest'
import { run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'

it.runIf(process.platform === 'linux')(
  'refuses writes on a full disk, serves reads, and goes on once there is room',
  async () => {
    const script = 'mount -t tmpfs -o size=80m none "$1" && exec "$2" "$3" "$1"'
    const scene = join(import.meta.dirname, 'full-disk-scene.mjs')
    const namespaces = ['--user', '--map-root-user', '--mount']
    const { stdout, stderr } = await run('unshare', [
      ...namespaces,
      'sh',
      '-c',
      script,
      'sh',
      scratch(),
      process.execPath,
      scene,
    ])
    expect(stderr).toBe('')
    expect(JSON.parse(stdout)).toEqual({
      before: 'stored',
      changesWhileFull: ['disk_full', 'disk_full', 'not_found', 'disk_full'],
      joinedWhileFull: ['general'],
      foundWhileFull: 1,
      whileFull: 'disk_full',
      mailWhileFull: 'disk_full',
      readWhileFull: ['before'],
      doctor: 'problem',
      after: 'stored',
      caughtWaits: true,
      readWhileCaught: ['before', 'after'],
      caught: 'stored',
      last: 'stored',
      afterRestart: ['before', 'after', 'caught', 'last'],
    })
  },
)
