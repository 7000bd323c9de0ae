// Reading, writing and watching a team's shared values. The rules are in `protocol/team/values.ts`.
import { RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { jsonTextOf } from '../../protocol/team/json-text.js'
import type { Change } from '../../protocol/team/values.js'
import type { Patience } from '../team/record/writer.js'
import type { TeamService } from '../team/team.js'
import type { KvChange, KvEntry } from './reports.js'

/** What a change costs in a page, beside its key and value. */
const ENTRY_BYTES = 200

export class SharedValues {
  readonly #team: TeamService

  constructor(team: TeamService) {
    this.#team = team
  }

  get version(): number {
    return this.#team.demandMembership().copy.rules.values.version
  }

  async put(key: string, value: Json, ifVersion: number | undefined, patience: Patience): Promise<KvEntry> {
    const { writer, self } = this.#team.demandMembership()
    const text = jsonTextOf(value, 'value')
    const [version, at] = (await writer.write({ op: 'put', key, text, ifVersion }, patience)) as [
      number,
      number,
    ]
    return this.#entryOf({ key, text, version, by: self, at })
  }

  async delete(key: string, ifVersion: number | undefined, patience: Patience): Promise<KvChange> {
    const { writer, self } = this.#team.demandMembership()
    const [version, at] = (await writer.write({ op: 'delete', key, ifVersion }, patience)) as [number, number]
    return this.#changeOf({ key, text: null, version, by: self, at })
  }

  async get(key: string, isStaleEnough: boolean, patience: Patience): Promise<KvEntry | null> {
    const { reader, copy } = this.#team.demandMembership()
    if (!isStaleEnough) await reader.catchUp(patience)
    const change = copy.rules.values.get(key)
    return change ? this.#entryOf(change) : null
  }

  /** One page, in the order of the keys. */
  list(prefix: string, afterKey: string, limit: number): KvEntry[] {
    const { values } = this.#team.demandMembership().copy.rules
    const matches = values.all().filter(({ key }) => key > afterKey && key.startsWith(prefix))
    return pageOf(matches.sort((a, b) => (a.key < b.key ? -1 : 1)).slice(0, limit)).map((change) =>
      this.#entryOf(change),
    )
  }

  /** Waits for changes after a version, and gives one page. The watcher need not hear of deletions up to `knownUpTo`. */
  async changesAfter(
    prefix: string,
    after: number,
    knownUpTo: number,
    signal: AbortSignal,
  ): Promise<{ changes: KvChange[]; next: number }> {
    const { copy } = this.#team.demandMembership()
    for (let cursor = after; ; cursor = this.version) {
      await copy.changes.until(() => this.version > cursor, Boolean, { signal })
      const changes = copy.rules.values.changesAfter(cursor, knownUpTo)
      if (!changes) {
        const message = `What changed after version ${cursor} is no longer known. Watch from version 0, which gives every value first.`
        throw new RookeryError('stale_cursor', message)
      }
      const matches = changes.filter(({ key }) => key.startsWith(prefix))
      const page = pageOf(matches)
      const next = page.length === matches.length ? this.version : (page.at(-1) as Change).version
      if (page.length > 0) return { changes: page.map((change) => this.#changeOf(change)), next }
    }
  }

  #entryOf({ key, text, version, by, at }: Change): KvEntry {
    return {
      key,
      value: JSON.parse(text ?? 'null'),
      version,
      by: this.#team.demandMembership().copy.nameOf(by),
      at,
    }
  }

  #changeOf(change: Change): KvChange {
    return { ...this.#entryOf(change), deleted: change.text === null }
  }
}

function pageOf(changes: Change[]): Change[] {
  let bytes = 0
  const last = changes.findIndex(({ key, text }) => {
    bytes += ENTRY_BYTES + key.length + (text?.length ?? 0)
    return bytes > LIMITS.pageBytes
  })
  return last === -1 ? changes : changes.slice(0, last + 1)
}
