// A section is one file's part of the console: its pages, and what their forms do.
import type { html } from 'hono/html'
import type { Link } from '../control/link.js'
import { RookeryError } from '../protocol/errors.js'
import type { Visit } from './visit.js'

/** Hono's template escapes every value but one of this type. */
export type Html = ReturnType<typeof html>
export type Content = Html | string | number | false | undefined | Content[]

export interface Page {
  title: string
  /** The entry of the menu that it belongs under. */
  section?: string
  body: Content
  /** A form that stays at the bottom of the window, whatever is added above it. */
  footer?: Content
  /** What the script fetches in place of the page's own address, so that a list keeps the items that it opened with. */
  pinnedUrl?: string
  /** Says that there is something newer than what is shown, and leads to it. */
  newer?: { text: string; url: string } | false
  /** For a page that must poll, because this node is not told when what it shows changes. */
  refreshMs?: number
  /** It is not fetched again, as it answers a form or a search. */
  isStill?: boolean
}

export type View = (visit: Visit) => Promise<Page>

/** Gives a field of the form, or an empty text if it has none of that name. */
export type Field = (name: string) => string

/** The page to go to next, and something to say at its top. That is never put in the address, so it may be a secret. */
export type Outcome = string | { next: string; notice: Content }

export type Action = (link: Link, field: Field) => Promise<Outcome>

/** Each is by the last segment of its path. */
export interface Section {
  pages: Record<string, View>
  actions?: Record<string, Action>
  downloads?: Record<string, (visit: Visit) => Promise<Response>>
}

/** The field of a `composer`. */
export function textIn(field: Field): string {
  if (field('text').trim() === '') throw new RookeryError('invalid_input', 'There is nothing to send.')
  return field('text')
}
