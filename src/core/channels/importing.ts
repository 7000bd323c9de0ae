import { isRefusal, type Refusal } from '../../protocol/errors.js'
import { checkPlainText } from '../../protocol/plain-text.js'
import { type CheckedEntry, checkEntry, checkSignature } from '../../protocol/swarmrelay/entry.js'
import type { ImportReport } from '../reports.js'
import type { Channels } from './channels.js'

/** Stores the good entries, each in the channel that it names, and joins those channels. */
export async function importEntries(channels: Channels, values: unknown[]): Promise<ImportReport> {
  const report: ImportReport = { stored: 0, duplicates: 0, refused: [] }
  const byChannel = new Map<string, Map<number, CheckedEntry>>()
  for (const [index, value] of values.entries()) {
    const entry = checkImported(channels, value)
    if (isRefusal(entry)) {
      report.refused.push({ index, ...entry })
      continue
    }
    const { channel } = entry.envelope
    channels.replicaOf(channel)
    byChannel.set(channel, (byChannel.get(channel) ?? new Map()).set(index, entry))
  }
  const learning = [...byChannel].map(async ([channel, entries]) => {
    const outcomes = await channels.replicaOf(channel).learn([...entries.values()])
    for (const [place, index] of [...entries.keys()].entries()) {
      const outcome = outcomes[place]
      if (outcome === 'new') report.stored++
      else if (outcome === 'duplicate') report.duplicates++
      else if (outcome) report.refused.push({ index, ...outcome })
    }
  })
  await Promise.all(learning)
  report.refused.sort((a, b) => a.index - b.index)
  return report
}

/** A forged entry must not make us join its channel, so in that case its signature is checked first. */
function checkImported(channels: Channels, value: unknown): CheckedEntry | Refusal {
  const entry = checkEntry(value)
  if (isRefusal(entry)) return entry
  const { envelope } = entry
  return checkPlainText(envelope) ?? (channels.isJoined(envelope.channel) ? entry : checkSignature(entry))
}
