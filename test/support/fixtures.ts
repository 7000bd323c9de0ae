import { hash, randomUUID } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { SigningKey } from '../../src/protocol/ed25519.js'
import { signEntry } from '../../src/protocol/swarmrelay/entry.js'

export const seedOf = (name) => hash('sha256', name, 'buffer')
export const keyOf = (name) => new SigningKey(seedOf(name))

/** A folder that is removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'rk-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export function verified(key, fields = {}) {
  const draft = {
    id: randomUUID(),
    channel: 'general',
    type: 'intel',
    sequence: 0,
    timestamp: 1_790_000_000_000,
  }
  return signEntry({ ...draft, payload: { message: 'hello' }, ...fields }, key)
}

/** An entry as it travels. */
export function signed(key, fields = {}) {
  return JSON.parse(verified(key, fields).wire)
}

export const altered = (entry, fields) => ({ ...entry, envelope: { ...entry.envelope, ...fields } })
export const nested = (depth) => JSON.parse(`${'['.repeat(depth)}0${']'.repeat(depth)}`)
export const range = (length) => [...Array(length).keys()]
export const payloadsOf = (entries) => entries.map(({ envelope }) => envelope.payload)
