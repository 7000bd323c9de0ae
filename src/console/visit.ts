import { dirname, join } from 'node:path'
import type { html } from 'hono/html'
import { DevnetFolder } from '../control/devnet-folder.js'
import type { Link } from '../control/link.js'
import type { Status } from '../node/reports.js'
import { MemberNames } from '../prose/names.js'
import { identityIn } from '../protocol/identity.js'

/** Hono's template escapes every value but one of this type. */
export type Html = ReturnType<typeof html>

/** What every page is rendered from. */
export interface Visit {
  link: Link
  query: Record<string, string | undefined>
  status: Status
  names: MemberNames
  /** What agents call themselves, by agent id, and whether that handle leads to them. */
  cards: Map<string, { handle: string; description: string; isUsable: boolean }>
  /** The devnet that this node is part of, or that is kept inside its home. */
  devnet: DevnetFolder | undefined
}

export interface Page {
  title: string
  /** The entry of the menu that it belongs under. */
  section?: string
  /** The script replaces each element that has `data-live` and an id. Text fields stay outside those. */
  body: Html
  /** For a page that must poll, because this node is not told when what it shows changes. */
  refreshMs?: number
}

export type View = (visit: Visit) => Promise<Page>

export async function visit(link: Link, query: Visit['query']): Promise<Visit> {
  const status = await link.call('status', {})
  const named = Object.entries(await link.call('mail.names', {}))
  const cards = new Map(named.map(([did, card]) => [identityIn(did)?.agentId ?? did, card]))
  const names = new MemberNames(await link.call('agents.names', {}))
  const read = (dir: string): Promise<DevnetFolder | undefined> =>
    DevnetFolder.read(dir).catch(() => undefined)
  const around = await read(dirname(status.home))
  const devnet = around?.homes.includes(status.home) ? around : await read(join(status.home, 'devnet'))
  return { link, query, status, names, cards, devnet }
}

/** A whole number in the query. The operation that takes it refuses anything else. */
export function numberIn({ query }: Visit, name: string): number | undefined {
  return query[name] === undefined ? undefined : Number(query[name])
}
