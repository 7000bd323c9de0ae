import { type Command, Option } from 'commander'
import type { Bridge, NostrLink } from '../../features/bridges/reports.js'
import { RookeryError } from '../../protocol/errors.js'
import { repeated } from '../arguments.js'
import { bridgeView } from '../bridge-view.js'
import { names } from '../names.js'
import { EXIT, type Output } from '../output.js'
import { tallyView } from '../poll-view.js'
import type { Shell } from '../shell.js'
import { styled, type Text } from '../terminal.js'

interface Flags {
  channel?: string[]
  yes?: boolean
  poll?: string
  link?: boolean
  links?: string
}

export function addBridgeCommands(program: Command, shell: Shell): void {
  const { output } = shell
  const bridge = program
    .command('bridge')
    .description('mirror channels with a SwarmRelay hub or a Nostr relay')
  const mirroring = (kind: Bridge['kind']): Command =>
    bridge
      .command(`${kind} <url>`)
      .option('--channel <channel>', 'mirror this channel, with all its history; repeatable', repeated)
      .option('--yes', 'in a team: agree that outsiders can read those channels')
  const add = (kind: Bridge['kind'], url: string, { channel: channels, yes }: Flags): Promise<void> => {
    if (channels) return shell.show(`bridges.${kind}`, { url, channels, yes }, addedView)
    throw new RookeryError('invalid_input', 'Name the channels to mirror, as in --channel general.')
  }

  mirroring('hub')
    .description('mirror channels both ways with a hub')
    .addOption(
      new Option('--poll <id>', "only fetch this poll, and check the hub's tally; needs no node").conflicts(
        'channel',
      ),
    )
    .action((url: string, flags: Flags) =>
      flags.poll ? checkPoll(url, flags.poll, output) : add('hub', url, flags),
    )

  mirroring('nostr')
    .description('mirror channels both ways with a Nostr relay')
    .addOption(
      new Option('--link', 'only publish that this agent and its Nostr key are one').conflicts('channel'),
    )
    .addOption(
      new Option('--links <agent>', "only show an agent's verified Nostr keys").conflicts([
        'channel',
        'link',
      ]),
    )
    .action((url: string, flags: Flags) => {
      if (!flags.link && !flags.links) return add('nostr', url, flags)
      return shell.withNode(async ({ bridges }) => {
        const links = flags.links ? await bridges.links(url, flags.links) : [await bridges.link(url)]
        await output.list(links, () =>
          links.length > 0 ? links.map(linkLine) : ['No link has both its halves here.'],
        )
      })
    })

  bridge
    .command('list')
    .description('show the bridges, and what they have skipped')
    .action(() =>
      shell.list('bridges.list', {}, (all) =>
        all.length > 0 ? all.flatMap(bridgeView) : ['There is no bridge.'],
      ),
    )

  bridge
    .command('remove <bridge>')
    .description('stop a bridge, named by its URL or id')
    .action((name: string) =>
      shell.show('bridges.remove', { bridge: name }, (removed) => [
        `Removed ${removed.id}. What has crossed stays.`,
      ]),
    )
}

async function checkPoll(url: string, pollId: string, output: Output): Promise<void> {
  const { explain, originSchema } = await import('../../protocol/schema.js')
  const { recount } = await import('../../features/bridges/recount.js')
  const origin = originSchema.safeParse(url)
  if (!origin.success) throw new RookeryError('invalid_input', `url: ${explain(origin.error)}`)
  const { tally, differences } = await recount(origin.data, pollId.trim(), output.closed)
  const verified = differences.length === 0
  await output.show({ ...tally, verified, differences }, () => [
    ...tallyView(tally),
    '',
    verified
      ? styled('green', "The hub's tally is the one that its record gives.")
      : styled('red', `The hub's tally differs from what its record gives, in: ${differences.join(', ')}.`),
  ])
  if (!verified) output.exitWith(EXIT.notVerified)
}

function addedView({ id, url, channels, npub }: Bridge): Text[] {
  const mirrored = channels.map(({ name }) => `#${name}`).join(', ')
  const mirrors = `${id} mirrors ${mirrored} with ${url} while the node runs. See "rookery bridge list".`
  return npub ? [mirrors, `It signs as ${npub}.`] : [mirrors]
}

function linkLine({ agentId, npub }: NostrLink): Text {
  return `${names.showWithId(agentId)} is ${npub}`
}
