import { type Command, Option } from 'commander'
import type { ListOptions } from '../../features/ledger/library.js'
import type { PollOptions } from '../../features/polls/options.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import type { PendingBallot } from '../../protocol/polls/progress.js'
import type { BallotProof, Tally } from '../../protocol/polls/reports.js'
import { duration, moment, repeated, waitOption, wholeNumber } from '../arguments.js'
import { readJsonLines } from '../input.js'
import { EXIT, type Output } from '../output.js'
import { pendingView, pollsView, pollView, proofView, tallyView } from '../poll-view.js'
import type { Shell } from '../shell.js'
import { addResumeSubcommand } from './resume.js'

interface OpenFlags extends Omit<PollOptions, 'title' | 'options' | 'voters' | 'closesInMs'> {
  option: string[]
  voter?: string[]
  closes?: number
}

interface TallyFlags {
  atSeq?: number
  prove?: string
  wait?: number
  record?: string
  at?: number
  audit?: boolean
}

interface Tallied {
  tally: Tally
  proof?: BallotProof
  pendingBallots?: PendingBallot[]
}

export function addPollCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const poll = program.command('poll').description('open polls, vote, and check the result')

  poll
    .command('open <channel> <title>')
    .description('put a question to a channel')
    .requiredOption('--option <text>', 'an answer; give at least two', repeated)
    .option('--description <text>', 'more about the question')
    .option(
      '--voter <agent>',
      "who may vote; repeatable (default: the team's members, or else any key, so the result is advisory)",
      repeated,
    )
    .option('--rule <rule>', 'plurality, majority, or a fraction such as 2/3 (default: plurality)')
    .option('--quorum <n>', 'the fewest voters for a valid outcome', wholeNumber)
    .option(
      '--closes <duration>',
      'such as 10m (default: 24h, but with --voter there is no deadline)',
      duration,
    )
    .addOption(
      new Option('--revote <which>', "which of a voter's ballots counts (default: first)").choices([
        'first',
        'latest',
      ]),
    )
    .option('--creator-close', 'let the creator close it early')
    .option('--ledger <agent>', 'who orders the ballots, or "none" (default: the team, or else this agent)')
    .action((channel: string, title: string, { option, voter, closes, ...rest }: OpenFlags) =>
      shell.show(
        'polls.open',
        { ...rest, channel, title, options: option, voters: voter, closesInMs: closes },
        pollView,
      ),
    )

  poll
    .command('vote <poll> <option>')
    .description('cast a ballot, naming the option by its text')
    .addOption(waitOption("for the ledger's answer"))
    .action((id: string, option: string, { wait }: { wait?: number }) =>
      shell.withNode(async (node) => {
        const ballot = await node.polls.vote(id, option, { waitMs: wait })
        const { ballotId, pollId, state } = ballot
        if (state === 'counted') return output.show(ballot, () => [`Ballot ${ballotId} is counted.`])
        const { choiceOf } = await import('../../protocol/polls/draft.js')
        const tally = await node.polls.tally(pollId)
        await output.show(ballot, () => [pendingView(ballotId, choiceOf(tally, option), tally)])
      }),
    )

  poll
    .command('close <poll>')
    .description('close a poll that you opened with --creator-close')
    .addOption(waitOption("for the ledger's answer"))
    .action((id: string, { wait }: { wait?: number }) =>
      shell.show('polls.close', { poll: id, waitMs: wait }, pollView),
    )

  poll
    .command('list')
    .description('list polls, newest first')
    .option('--channel <channel>', 'only in this channel')
    .option('--status <status>', 'only open, closed or conflict')
    .option('--limit <n>', 'at most this many (default: 1000)', wholeNumber)
    .action((options: ListOptions<Tally['status']>) => shell.list('polls.list', options, pollsView))

  poll
    .command('tally <poll>')
    .description('count the ballots')
    .option('--at-seq <n>', 'only up to this position in the record', wholeNumber)
    .option('--prove <ballot>', 'prove that a ballot is counted; name it by its id or its voter')
    .addOption(new Option('--audit', "print SwarmRelay's audit manifest, as JSON").conflicts('prove'))
    .addOption(waitOption('for the poll to be final').conflicts('record'))
    .option('--record <file>', "tally a hub's record, one entry a line; needs no node")
    .option('--at <time>', 'with --record: apply the deadline as at this time', moment)
    .action(async (id: string, flags: TallyFlags) => {
      const { record, at, atSeq, prove, wait } = flags
      if (record !== undefined) return showTally(await tallyFile(id, record, flags), flags, output)
      if (at !== undefined) throw new RookeryError('invalid_input', '--at goes with --record.')
      await shell.withLink(async (link) => {
        const tallied = await link.call('polls.tally', { poll: id, atSeq, prove, waitMs: wait })
        const standing =
          tallied.tally.pending.length > 0 ? await link.call('polls.show', { poll: id }) : undefined
        await showTally({ ...tallied, pendingBallots: standing?.pendingBallots }, flags, output)
      })
    })

  poll
    .command('export <poll>')
    .description('print a bundle that "rookery verify" checks with nothing else')
    .action((id: string) => shell.withNode(async (node) => output.json([await node.polls.export(id)])))

  addResumeSubcommand(poll, shell, 'poll', (id) => shell.show('polls.resume', { poll: id }, pollView))
}

/** A line that cannot be read might have been a ballot, so it stops the tally. */
async function tallyFile(id: string, file: string, { atSeq, at, prove }: TallyFlags): Promise<Tallied> {
  const { HubRecord } = await import('../../protocol/polls/hub-record.js')
  const { proveBallot } = await import('../../protocol/polls/proof.js')
  const record = new HubRecord(id)
  for await (const lines of readJsonLines(file)) {
    for (const line of lines) {
      const problem = isRefusal(line) ? line.message : record.add(line.value)
      if (problem) throw new RookeryError('malformed', `${file}, line ${line.line}: ${problem}`)
    }
  }
  const counted = record.tally({ atSeq, now: at })
  return { tally: counted.tally, proof: prove === undefined ? undefined : proveBallot(counted, prove) }
}

/** The proof is checked here, and not taken on the node's word. */
async function showTally(
  { tally, proof, pendingBallots }: Tallied,
  { audit }: TallyFlags,
  output: Output,
): Promise<void> {
  const { auditManifest, verifyProof } = await import('../../protocol/polls/proof.js')
  if (audit) return output.json([auditManifest(tally)])
  if (!proof) return output.show(tally, () => tallyView(tally, pendingBallots))
  const holds = verifyProof(proof)
  await output.show({ ...tally, ...proof, verified: holds }, () => [
    ...tallyView(tally, pendingBallots),
    '',
    ...proofView(proof, holds),
  ])
  if (!holds) output.exitWith(EXIT.notVerified)
}
