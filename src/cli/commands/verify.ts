import type { Command } from 'commander'
import { counted } from '../../prose/text.js'
import { isRefusal, type Refusal, RookeryError } from '../../protocol/errors.js'
import { decodeText, parseJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { moment } from '../arguments.js'
import { readJsonLines } from '../input.js'
import { attestationsView } from '../mail-view.js'
import { EXIT } from '../output.js'
import { pollView } from '../poll-view.js'
import type { Shell } from '../shell.js'
import { joined, styled, type Text } from '../terminal.js'
import type { AnyVerdict, Sample } from '../verifier.js'

interface VerifyFlags {
  at?: number
  network?: string
}

type LineVerdict = { line: number } & AnyVerdict

export function addVerifyCommand(program: Command, shell: Shell): void {
  program
    .command('verify <file>')
    .description('check entries, poll bundles, ALF messages and cards; needs no node')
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
  const verifier = new Verifier(home, flags)
  let valid = 0
  let total = 0
  for await (const lines of readJsonLines(file, { lineBytes: LIMITS.verifyLineBytes, parse: parseSample })) {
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

function verdictView(verdict: LineVerdict): Text[] {
  const line = `line ${verdict.line}: `
  if (!verdict.valid) return [joined([line, styled('red', verdict.reason), `: ${verdict.message}`])]
  if ('pollId' in verdict) return [...pollView(verdict), '']
  if ('handle' in verdict)
    return [`${line}the card of ${verdict.did}`, ...attestationsView(verdict.attestations)]
  if (!('wrapped' in verdict)) return []
  const inner = verdict.wrapped.map(
    ({ from, verified }) => `  wraps ${verified ? 'mail from' : 'UNVERIFIED mail in the name of'} ${from}`,
  )
  return [`${line}mail from ${verdict.from}`, ...inner]
}
