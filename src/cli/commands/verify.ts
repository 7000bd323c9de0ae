import type { Command } from 'commander'
import { counted } from '../../prose/text.js'
import { isRefusal, type Refusal, RookeryError } from '../../protocol/errors.js'
import { decodeText, parseJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { moment } from '../arguments.js'
import { type Line, readJsonLines } from '../input.js'
import { attestationsView } from '../mail-view.js'
import { EXIT, type Output } from '../output.js'
import { pollView } from '../poll-view.js'
import type { Shell } from '../shell.js'
import { fields, joined, styled, type Text } from '../terminal.js'
import type { AnyVerdict, Sample } from '../verifier.js'

interface VerifyFlags {
  at?: number
  network?: string
}

type LineVerdict = { line: number } & AnyVerdict

export function addVerifyCommand(program: Command, shell: Shell): void {
  program
    .command('verify <file>')
    .description("check entries, poll bundles, a team's record, ALF messages and cards; needs no node")
    .option('--at <time>', "judge expiry as at this time, and a message's age too", moment)
    .option('--network <name>', "the ALF network that mail must be for (default: this home's)")
    .action((file: string, flags: VerifyFlags) => verifyFile(file, flags, shell))
}

function parseSample(bytes: Uint8Array): { value: Sample } | Refusal {
  const json = parseJson(bytes)
  return isRefusal(json) ? json : { value: { value: json.value, text: decodeText(bytes) } }
}

async function verifyFile(file: string, flags: VerifyFlags, { home, output }: Shell): Promise<void> {
  const { Verifier } = await import('../verifier.js')
  const { isExportHeading } = await import('../../protocol/team/verify-export.js')
  const beginsTeamRecord = ([first]: Line[]): boolean =>
    first !== undefined && 'value' in first && isExportHeading((first.value as Sample).value)
  const verifier = new Verifier(home, flags)
  let valid = 0
  let total = 0
  const batches = readJsonLines(file, { lineBytes: LIMITS.verifyLineBytes, parse: parseSample })
  for await (const lines of batches) {
    if (total === 0 && beginsTeamRecord(lines)) return await verifyRecord(valuesOf(lines, batches), output)
    const verdicts: LineVerdict[] = []
    for (const { line, ...content } of lines) {
      verdicts.push({
        line,
        ...(isRefusal(content)
          ? { valid: false, ...content }
          : await verifier.verdictOn(content.value as Sample)),
      })
    }
    await output.list(verdicts, () => verdicts.flatMap(verdictView))
    total += verdicts.length
    valid += verdicts.filter((verdict) => verdict.valid).length
    output.progress(`${counted(total, 'line')} checked…`)
  }
  if (total === 0) throw new RookeryError('invalid_input', `There is nothing to verify in ${file}.`)
  const summary = `${valid.toLocaleString('en')} of ${counted(total, 'line')} valid.`
  await output.list([], () => [styled(valid === total ? 'green' : 'red', summary)])
  if (valid < total) output.exitWith(EXIT.notVerified)
}

/** The values of these lines, and of all that follow. A line that has none ends the check of a record. */
async function* valuesOf(first: Line[], rest: AsyncIterator<Line[]>): AsyncGenerator<unknown> {
  for (let lines: Line[] | undefined = first; lines; lines = (await rest.next()).value) {
    for (const each of lines) {
      if (isRefusal(each)) throw new RookeryError(each.reason, `Line ${each.line}: ${each.message}.`)
      yield (each.value as Sample).value
    }
  }
}

/** A team's export is one thing over many lines, and gets one verdict. */
async function verifyRecord(lines: AsyncIterable<unknown>, output: Output): Promise<void> {
  const { verifyTeamRecord } = await import('../../protocol/team/verify-export.js')
  output.progress("Checking the team's record…")
  const verdict = await verifyTeamRecord(lines)
  if (!verdict.valid) {
    output.exitWith(EXIT.notVerified)
    return output.show({ line: 1, reason: 'invalid_record', ...verdict }, () => [
      joined([styled('red', "The team's record is not valid. "), verdict.message]),
    ])
  }
  await output.show({ line: 1, ...verdict }, () => [
    ...fields([
      ['team', verdict.name],
      ['id', verdict.team],
      ['blocks', `${verdict.from} to ${verdict.position}`],
      ['state', verdict.stateHash],
      ['seats', verdict.committee.join(', ')],
      ['members', verdict.members.map(({ handle }) => handle).join(', ')],
    ]),
    '',
    joined([
      styled('green', 'The record is valid. '),
      'Compare its id with the one that you know, since any team can take a name.',
    ]),
  ])
}

function verdictView(verdict: LineVerdict): Text[] {
  const line = `line ${verdict.line}: `
  if (!verdict.valid) return [joined([line, styled('red', verdict.reason), `: ${verdict.message}`])]
  if ('pollId' in verdict) {
    const advice = "Compare the ledger with the team's id that you know, since anyone can found a team."
    return [...pollView(verdict), ...(verdict.order === 'team' ? [advice] : []), '']
  }
  if ('handle' in verdict)
    return [`${line}the card of ${verdict.did}`, ...attestationsView(verdict.attestations)]
  if (!('wrapped' in verdict)) return []
  const inner = verdict.wrapped.map(
    ({ from, verified }) => `  wraps ${verified ? 'mail from' : 'UNVERIFIED mail in the name of'} ${from}`,
  )
  return [`${line}mail from ${verdict.from}`, ...inner]
}
