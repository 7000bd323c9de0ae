import { type Command, Option } from 'commander'
import type { KvChange, KvEntry } from '../../features/kv/reports.js'
import { cut, timeView } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { duration, jsonValue, wholeNumber } from '../arguments.js'
import type { Shell } from '../shell.js'
import { fields, joined, styled, type Text, table } from '../terminal.js'

const LISTED_LENGTH = 80

interface WriteFlags {
  ifVersion?: number
  timeout?: number
}

function ifVersionOption(): Option {
  const help = 'only if the key is at this version; 0 means that it has no value'
  return new Option('--if-version <n>', help).argParser(wholeNumber)
}

function timeoutOption(): Option {
  return new Option('--timeout <duration>', 'wait this long for a quorum (default: 10s)').argParser(duration)
}

export function addKvCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const kv = program.command('kv').description('read and write the values that a team shares')

  kv.command('put')
    .description('set a key, and print once the team has certified that')
    .argument('<key>', 'any text, such as deploy/frozen')
    .argument('<json>', `any JSON value; text needs its double quotes, as in '"hello"'`, jsonValue)
    .addOption(ifVersionOption())
    .addOption(timeoutOption())
    .action((key: string, { value }: { value: Json }, { ifVersion, timeout }: WriteFlags) =>
      shell.show('kv.put', { key, value, ifVersion, timeoutMs: timeout }, (entry) => [
        `Put ${entry.key} at version ${entry.version}.`,
      ]),
    )

  kv.command('get <key>')
    .description("show a key's current value")
    .option('--stale', "read this member's copy, which needs no quorum and may lag")
    .addOption(timeoutOption())
    .action((key: string, { stale, timeout }: { stale?: boolean; timeout?: number }) =>
      shell.withLink(async (link) => {
        const entry = await link.call('kv.get', { key, stale, timeoutMs: timeout })
        if (!entry)
          throw new RookeryError('not_found', `The team has no value under the key ${JSON.stringify(key)}.`)
        await output.show(entry, () => entryView(entry))
      }),
    )

  kv.command('delete <key>')
    .description("remove a key's value")
    .addOption(ifVersionOption())
    .addOption(timeoutOption())
    .action((key: string, { ifVersion, timeout }: WriteFlags) =>
      shell.show('kv.delete', { key, ifVersion, timeoutMs: timeout }, (change) => [
        `Deleted ${change.key} at version ${change.version}.`,
      ]),
    )

  kv.command('list [prefix]')
    .description("list the values in this member's copy, in the order of their keys")
    .option('--limit <n>', 'at most this many', wholeNumber)
    .action((prefix: string | undefined, options: { limit?: number }) =>
      shell.withNode(async (node) => {
        const entries = await node.kv.list(prefix, options)
        await output.list(entries, () => (entries.length > 0 ? listView(entries) : ['No key matches.']))
      }),
    )

  kv.command('watch [prefix]')
    .description('print each change as it comes')
    .option('--after <version>', 'begin after this version; 0 gives every value first', wholeNumber)
    .action((prefix: string | undefined, { after }: { after?: number }) =>
      shell.withNode(async (node) => {
        for await (const change of node.kv.watch(prefix, { after, signal: output.closed }))
          await output.show(change, () => [changeLine(change)])
      }),
    )
}

function entryView({ key, value, version, by, at }: KvEntry): Text[] {
  return fields([
    ['key', key],
    ['value', JSON.stringify(value)],
    ['version', version],
    ['written', `${timeView(at)} by ${by}`],
  ])
}

function listView(entries: KvEntry[]): Text[] {
  const rows = entries.map(({ key, value, version, by }) => [
    styled('cyan', key),
    version,
    by,
    cut(JSON.stringify(value), LISTED_LENGTH),
  ])
  return table(rows, ['key', 'version', 'by', 'value'])
}

function changeLine({ key, value, version, by, deleted }: KvChange): Text {
  const what = deleted ? styled('yellow', 'deleted') : JSON.stringify(value)
  return joined([styled('dim', version), styled('bold', by), styled('cyan', key), what], '  ')
}
