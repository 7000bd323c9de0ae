// A ticket from a file or the environment, where other users cannot see it as they can an argument.
import { Option } from 'commander'
import { expandPath } from '../core/home/expansion.js'
import { RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { nameOfFile, readTextFile } from './input.js'

export function ticketFileOption(): Option {
  return (
    new Option('--ticket-file <file>', 'join with the ticket in this file (default: $ROOKERY_TICKET)')
      // The path is made absolute, since `mcp config` prints it for use in another folder.
      .argParser((text) => (text === '-' ? text : expandPath(text, '--ticket-file')))
  )
}

/**
 * The ticket that was typed, or else the one in `file`, or else `$ROOKERY_TICKET`. Undefined if there is none.
 * @throws {RookeryError} `invalid_ticket`, `invalid_input` or `file_error`.
 */
export async function ticketFrom(file: string | undefined, typed?: string): Promise<string | undefined> {
  const inherited = process.env.ROOKERY_TICKET?.trim() || undefined
  // A node that this command starts must not keep the ticket in its environment.
  delete process.env.ROOKERY_TICKET
  if (typed !== undefined && file !== undefined)
    throw new RookeryError('invalid_input', 'Give either a ticket or --ticket-file.')
  const ticket = typed ?? (file === undefined ? inherited : await readTextFile(file, LIMITS.ticketLength))
  if (ticket === undefined) return undefined
  const { parseTicket } = await import('../protocol/team/ticket.js')
  try {
    parseTicket(ticket)
  } catch (error) {
    if (typed !== undefined || !(error instanceof RookeryError)) throw error
    const source = file === undefined ? 'ROOKERY_TICKET' : nameOfFile(file)
    throw new RookeryError(error.code, ticket.trim() ? `${source}: ${error.message}` : `${source} is empty.`)
  }
  return ticket
}
