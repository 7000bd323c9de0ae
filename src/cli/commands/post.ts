import type { Command } from 'commander'
import type { PostOptions } from '../../core/channels/library.js'
import { asPayload } from '../../core/library/plain-json.js'
import { COPIES_MAY_REMAIN } from '../../prose/posts.js'
import { shortId } from '../../prose/text.js'
import { type ErrorCode, type ErrorReport, isRefusal, RookeryError, reportOf } from '../../protocol/errors.js'
import { parseExactJson } from '../../protocol/json.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { jsonValue } from '../arguments.js'
import { type Line, readJsonLines } from '../input.js'
import type { Output } from '../output.js'
import type { Shell } from '../shell.js'

/** How many chunks of a file may be on their way to the disk at once. */
const CHUNKS_IN_FLIGHT = 16
/** Errors that are the fault of one line. Any other would recur on every line. */
const LINE_FAULTS: ErrorCode[] = ['malformed', 'too_large', 'too_deep', 'invalid_input']

interface PostFlags extends PostOptions {
  payload?: { value: unknown }
  from?: string
}

export function addPostCommand(program: Command, shell: Shell): void {
  const { output } = shell

  program
    .command('post <channel> [text]')
    .description('sign a message, store it and send it')
    .option('--payload <json>', 'any JSON value, in place of text', jsonValue)
    .option('--from <file>', 'one JSON payload a line; - is standard input')
    .option('--type <type>', "the envelope's type (default: intel)")
    .option('--reply-to <id>', 'the post that this answers')
    .option('--replaces <id>', 'your post that this corrects; the old text stays in the log')
    .action(async (channel: string, text: string | undefined, { payload, from, ...options }: PostFlags) => {
      if ([text, payload, from].filter((source) => source !== undefined).length !== 1) {
        throw new RookeryError('invalid_input', 'Give exactly one of TEXT, --payload and --from.')
      }
      await shell.withLink(async (link) => {
        const post = async (value: unknown): Promise<Entry> =>
          link.call('channels.post', { ...options, channel, payload: asPayload(value) })
        if (from !== undefined) await postLines(from, post, output)
        else await showPosted([await post(payload ? payload.value : { message: text })], output)
      })
    })

  program
    .command('retract <channel> <id>')
    .description("take back a post of yours, or as a team's admin anyone's")
    .action((channel: string, id: string) =>
      shell.show('channels.retract', { channel, id }, ({ envelope, retracts }) => [
        `Retracted ${shortId(retracts?.id ?? id)} in #${envelope.channel}. Every Rookery node that hears of this erases it.`,
        COPIES_MAY_REMAIN,
      ]),
    )
}

function showPosted(entries: Entry[], output: Output): Promise<void> {
  return output.list(entries, () =>
    entries.map(
      ({ envelope, storedSeq }) =>
        `Posted ${shortId(envelope.id)} to #${envelope.channel} as entry ${storedSeq}.`,
    ),
  )
}

/** Reads on while earlier lines are being flushed, and prints in the order of the file. */
async function postLines(
  file: string,
  post: (value: unknown) => Promise<Entry>,
  output: Output,
): Promise<void> {
  async function postLine(line: Line): Promise<Entry | (ErrorReport & { line: number })> {
    if (isRefusal(line)) return { line: line.line, code: line.reason, message: line.message }
    return post(line.value).catch((error) => ({ line: line.line, ...reportOf(error) }))
  }

  let isFatal = false
  const inFlight: Promise<void>[] = []
  for await (const lines of readJsonLines(file, { parse: parseExactJson })) {
    const posting = Promise.all(lines.map(postLine))
    const printing = Promise.all([posting, inFlight.at(-1)]).then(async ([results]) => {
      await showPosted(
        results.filter((result) => 'envelope' in result),
        output,
      )
      for (const { line, ...error } of results.filter((result) => 'code' in result)) {
        if (isFatal) return
        isFatal = !LINE_FAULTS.includes(error.code)
        const doubt = isFatal
          ? ' This line and later ones may or may not be stored: read the channel before resuming.'
          : ''
        output.failLine(line, { ...error, message: error.message + doubt })
        // Stop reading, or a pipe that stays open and sends nothing would keep the command running.
        if (isFatal && file === '-') process.stdin.push(null)
      }
    })
    if (inFlight.push(printing) > CHUNKS_IN_FLIGHT) await inFlight.shift()
    if (isFatal) break
  }
  await inFlight.at(-1)
}
