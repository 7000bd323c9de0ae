import type { Command } from 'commander'
import { readPages } from '../../core/channels/library.js'
import { counted } from '../../prose/text.js'
import type { Refusal } from '../../protocol/errors.js'
import type { AuditReport } from '../../protocol/swarmrelay/audit.js'
import type { Rookery } from '../../runtime/rookery.js'
import { readJsonLines } from '../input.js'
import { names } from '../names.js'
import { EXIT, type Output } from '../output.js'
import type { Shell } from '../shell.js'
import { joined, styled, type Text } from '../terminal.js'

const MISSING_SHOWN = 10

export function addRecordCommands(program: Command, shell: Shell): void {
  const { output } = shell

  program
    .command('export <channel>')
    .description('print every entry as JSON, one a line')
    .action((channel: string) =>
      shell.withLink(async (link) => {
        for await (const page of readPages(link, channel, { after: 0 })) {
          if (output.closed.aborted) return
          await output.json(
            page.map(({ envelope, senderPublicKey, storedSeq }) => ({
              envelope,
              senderPublicKey,
              storedSeq,
            })),
          )
        }
      }),
    )

  program
    .command('import <file>')
    .description('verify and store exported entries, and join their channels')
    .action((file: string) => shell.withNode((node) => importFile(node, file, output)))

  program
    .command('audit <channel>')
    .description("verify the whole record, and find gaps and reuse in authors' counters")
    .action((channel: string) =>
      shell.withNode(async (node) => {
        output.progress('Verifying every entry…')
        const report = await node.channels.audit(channel)
        await output.show(report, () => auditView(report))
        if (!report.complete) output.exitWith(report.failed.length > 0 ? EXIT.notVerified : EXIT.failed)
      }),
    )
}

async function importFile(node: Rookery, file: string, output: Output): Promise<void> {
  const totals = { stored: 0, duplicates: 0, refused: 0 }
  for await (const lines of readJsonLines(file)) {
    const parsed = lines.filter((line) => 'value' in line)
    const report = await node.channels.import(parsed.map(({ value }) => value))
    const refused: (Refusal & { line: number })[] = [
      ...lines.filter((line) => 'reason' in line),
      ...report.refused.map((refusal) => ({ ...refusal, line: parsed[refusal.index]?.line ?? 0 })),
    ]
    for (const { line, reason, message } of refused.sort((a, b) => a.line - b.line)) {
      output.failLine(line, { code: reason, message }, EXIT.notVerified)
    }
    totals.stored += report.stored
    totals.duplicates += report.duplicates
    totals.refused += refused.length
    output.progress(`${counted(totals.stored, 'entry', 'entries')} stored…`)
  }
  await output.show(totals, () => [
    `${counted(totals.stored, 'entry', 'entries')} stored, ${totals.duplicates} already held, ${totals.refused} refused.`,
  ])
}

function auditView({ channel, total, verified, failed, gaps, reuse, notes, complete }: AuditReport): Text[] {
  return [
    `#${channel}: ${verified.toLocaleString('en')} of ${counted(total, 'entry', 'entries')} verified.`,
    ...failed.map(({ storedSeq, error }) =>
      joined([styled('red', 'failed '), `entry ${storedSeq}: ${error}`]),
    ),
    ...gaps.map(({ sender, missing, missingCount }) => {
      const shown = missing.slice(0, MISSING_SHOWN).join(', ') + (missingCount > MISSING_SHOWN ? ', …' : '')
      return joined([
        styled('yellow', 'gap    '),
        `${names.show(sender)} lacks ${counted(missingCount, 'post')}: ${shown}`,
      ])
    }),
    ...reuse.map(({ sender, sequence, ids }) =>
      joined([styled('yellow', 'reuse  '), `${names.show(sender)} used ${sequence} for ${ids.join(', ')}`]),
    ),
    ...notes.map((note) => joined([styled('dim', 'note   '), note])),
    complete
      ? styled('green', 'Complete: no failure, gap or reused counter.')
      : styled('yellow', 'Not complete.'),
  ]
}
