import type { Command } from 'commander'
import type { Hook } from '../../features/hooks/reports.js'
import { duration, repeated } from '../arguments.js'
import { readTextFile } from '../input.js'
import type { Shell } from '../shell.js'
import { fields, styled, type Text, table } from '../terminal.js'

interface AddFlags {
  channel?: string[]
  type?: string[]
  mentionsOnly?: boolean
  mail?: boolean
  coalesce?: number
  secretFile?: string
}

export function addHookCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const hook = program.command('hook').description('have the node call a URL when something arrives')

  hook
    .command('add <url>')
    .description('verify a URL, and send it signed hints from now on')
    .option('--channel <channel>', 'only this channel (default: all); repeatable', repeated)
    .option('--type <type>', 'only envelopes of this type; repeatable', repeated)
    .option('--mentions-only', "only posts that hold this agent's id or @name")
    .option('--mail', 'also when mail arrives')
    .option('--coalesce <duration>', 'the least time between hints for a channel (default: 10s)', duration)
    .option('--secret-file <file>', 'holds the key of the HMAC (default: make one, and print it)')
    .action(
      async (url: string, { channel: channels, type: types, coalesce, secretFile, ...rest }: AddFlags) => {
        const given = secretFile === undefined ? undefined : (await readTextFile(secretFile)).trim()
        const options = {
          ...rest,
          channels,
          types,
          secret: given,
          coalesceSeconds: coalesce && coalesce / 1000,
        }
        await shell.withNode(async (node) => {
          const { secret, ...added } = await node.hooks.add(url, options)
          const joined = (await node.channels.list()).map(({ name }) => name)
          for (const name of added.channels.filter((each) => each !== '*' && !joined.includes(each)))
            output.warn(`#${name} is not joined, so its posts do not arrive. Join it with "rookery join".`)
          const made: [string, Text][] = given === undefined ? [['secret', `${secret} (shown only now)`]] : []
          await output.show(given === undefined ? { ...added, secret } : added, () =>
            fields([['hook', added.hookId], ['url', added.url], ['wakes on', filtersOf(added)], ...made]),
          )
        })
      },
    )

  hook
    .command('list')
    .description('show the hooks, and how they fare')
    .action(() => shell.list('hooks.list', {}, hooksView))

  for (const [verb, description, done] of [
    ['renew', 'verify a hook again, which enables a disabled one', 'Verified'],
    ['remove', 'stop calling a hook', 'Removed'],
  ] as const) {
    hook
      .command(`${verb} <hook>`)
      .description(description)
      .action((hook: string) => shell.show(`hooks.${verb}`, { hook }, ({ hookId }) => [`${done} ${hookId}.`]))
  }
}

function filtersOf({ channels, types, mentionsOnly, mail }: Hook): string {
  const where = channels.map((name) => (name === '*' ? 'any channel' : `#${name}`)).join(', ')
  return `${mentionsOnly ? 'mentions' : 'posts'}${types ? ` (${types.join(', ')})` : ''} in ${where}${mail ? ', and mail' : ''}`
}

function hooksView(hooks: Hook[]): Text[] {
  return hooks.length > 0
    ? table(hooks.map(hookRow), ['hook', 'status', 'url', 'wakes on'])
    : ['There is no hook.']
}

function hookRow(hook: Hook): Text[] {
  const { hookId, status, url, lastError } = hook
  return [
    hookId,
    styled(lastError ? 'yellow' : 'green', lastError ? `${status}: ${lastError}` : status),
    url,
    filtersOf(hook),
  ]
}
