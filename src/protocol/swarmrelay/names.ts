import { RookeryError } from '../errors.js'
import { LIMITS } from '../limits.js'

const UUID = /^(?:urn:uuid:)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/i

/** The type of an entry that takes a post back. */
export const RETRACTION = 'retraction'

export function isUuid(id: string): boolean {
  return UUID.test(id)
}

/** The form in which ids are compared. Old records spell UUIDs in capitals or with `urn:uuid:`. */
export function messageKey(id: string): string {
  return UUID.exec(id)?.[1]?.toLowerCase() ?? id
}

/** SwarmRelay's direct messages and vaults. */
export function isPrivateChannel(name: string): boolean {
  return /^(?:dm-|sec_[0-9a-f]{16}$)/.test(name)
}

/** Whether `text` can be a field of the signed text without making it ambiguous. */
export function isSignableField(text: string): boolean {
  return !text.includes('|') && !text.includes('\0') && text.isWellFormed()
}

/** Whether a user can type this very name. Another could pass for the channel that they mean. */
export function isTypable(name: string): boolean {
  return name === tidied(name) && !/\p{Cc}/u.test(name)
}

function tidied(typed: string): string {
  return typed.trim().replace(/^#/, '').trim().toLowerCase()
}

/**
 * A channel name as a user typed it, in the form that is signed. Its accents are composed (NFC).
 * @throws {RookeryError} `invalid_input` if no channel can have that name.
 */
export function channelName(typed: string): string {
  const name = tidied(typed).normalize()
  if (name.length === 0 || name.length > LIMITS.channelLength) {
    throw new RookeryError('invalid_input', `A channel name has 1 to ${LIMITS.channelLength} characters.`)
  }
  if (!isSignableField(name) || /\p{Cc}/u.test(name)) {
    throw new RookeryError('invalid_input', 'A channel name cannot hold "|" or a control character.')
  }
  return name
}

/**
 * The one of `known` that a user means, or else the name of a new channel. A known name may be one that
 * tidying would change, or have its accents as separate characters, so the closest spelling comes first.
 * @throws {RookeryError} `invalid_input` if no channel can have that name.
 */
export function channelAmong(known: string[], typed: string): string {
  if (known.includes(typed)) return typed
  const name = channelName(typed)
  const spelt = [tidied(typed), name].find((spelling) => known.includes(spelling))
  return spelt ?? known.find((each) => each.normalize() === name) ?? name
}

/** Whether a name has a letter that can be written both as one character and as several. */
export function hasOtherSpellings(name: string): boolean {
  return name.normalize('NFD') !== name.normalize('NFC')
}
