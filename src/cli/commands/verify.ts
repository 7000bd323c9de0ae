import type { Command } from 'commander'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { isJsonObject } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { BundleVerdict } from '../../protocol/polls/bundle.js'
import type { Verdict } from '../../protocol/swarmrelay/verify.js'
import { readJsonLines } from '../input.js'
import { EXIT, type Output } from '../output.js'
import { pollView } from '../poll-view.js'
import type { Shell } from '../shell.js'
import { counted, joined, styled, type Text } from '../terminal.js'

type LineVerdict = { line: number } & (Verdict | BundleVerdict)

export function addVerifyCommand(program: Command, shell: Shell): void {
  program
    .command('verify <file>')
    .description('check entries and poll bundles, one a line; needs no node')
    .action((file: string) => verifyFile(file, shell.output))
}

async function verifyFile(file: string, output: Output): Promise<void> {
  const { verifyBundle, verifyEntry } = await import('../../protocol/index.js')
  const judge = (value: unknown): Verdict | BundleVerdict =>
    isJsonObject(value) && 'bundle' in value ? verifyBundle(value) : verifyEntry(value)
  let valid = 0
  let total = 0
  for await (const lines of readJsonLines(file, { lineBytes: LIMITS.verifyLineBytes })) {
    const verdicts = lines.map(
      ({ line, ...content }): LineVerdict => ({
        line,
        ...(isRefusal(content) ? { valid: false, ...content } : judge(content.value)),
      }),
    )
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
  if (!verdict.valid)
    return [joined([`line ${verdict.line}: `, styled('red', verdict.reason), `: ${verdict.message}`])]
  return 'pollId' in verdict ? [...pollView(verdict), ''] : []
}
