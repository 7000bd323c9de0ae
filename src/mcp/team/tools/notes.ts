// A note is one of the team's shared values.
import { z } from 'zod'
import { textOf } from '../../../prose/posts.js'
import { codeOf, RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { didYouMean } from '../../../protocol/near-names.js'
import { PIECE_BYTES, pieceOf } from '../../fitting.js'
import { type Extent, GLIMPSE, noteLine, word } from '../lines.js'
import { joinLines, type TeamCall, teamTool } from '../tool.js'

export async function readNote(
  key: string,
  extent: Extent,
  { link, noteVersions }: TeamCall,
): Promise<string> {
  const note = await link.call('kv.get', { key })
  const isReadToEnd = !note || !pieceOf(textOf(note.value), extent.offset, extent.bytes).more
  if (isReadToEnd) noteVersions.set(key, note?.version ?? 0)
  if (note) return noteLine(note, extent)
  const keys = (await link.call('kv.page', { limit: LIMITS.pageEntries })).map((each) => each.key)
  return `There is no note ${word(key)}.${didYouMean(key, keys)}`
}

async function listNotes({ link }: TeamCall): Promise<string> {
  await link.call('team.catchUp', {})
  const notes = await link.call('kv.page', { limit: LIMITS.pageEntries })
  return joinLines(notes.map((note) => noteLine(note, GLIMPSE))) || 'There is no note yet.'
}

/** It changes only the version that this client has seen, so that no teammate's text is lost unread. No text deletes the note. */
async function writeNote(
  key: string,
  text: string | undefined,
  { link, noteVersions }: TeamCall,
): Promise<string> {
  const change = { key, ifVersion: noteVersions.get(key) ?? 0 }
  try {
    const { version } = await (text === undefined
      ? link.call('kv.delete', change)
      : link.call('kv.put', { ...change, value: text }))
    noteVersions.set(key, text === undefined ? 0 : version)
    return `${text === undefined ? 'Deleted' : 'Saved'} the note ${word(key)}.`
  } catch (error) {
    if (codeOf(error) !== 'version_mismatch') throw error
    const message = `Nothing was changed, as you have not read the newest text of ${word(key)} to its end. Call team_notes with only the key, then write again with what should stay.`
    throw new RookeryError('version_mismatch', message)
  }
}

export const noteTools = {
  team_notes: teamTool({
    description:
      'Notes for plans and decisions, which the team keeps for later sessions, outside the project. With no key it lists them, with a key it reads one, and with text too it replaces that note.',
    effect: 'works',
    input: { key: z.string().trim().optional(), text: z.string().optional(), delete: z.boolean().optional() },
    async run({ key: typed, text, delete: isDeleting }, call) {
      const key = typed?.replace(/^note:/i, '')
      const isWriting = text !== undefined || isDeleting
      if (key === undefined && isWriting)
        throw new RookeryError('invalid_input', 'Give the note a key, such as "plan".')
      if (key === undefined) return listNotes(call)
      return isWriting
        ? writeNote(key, isDeleting ? undefined : text, call)
        : readNote(key, { offset: 0, bytes: PIECE_BYTES }, call)
    },
  }),
}
