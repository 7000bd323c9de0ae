// Starts a whole node from its settings.
import type { Logger } from 'pino'
import { Directory } from '../core/directory/directory.js'
import type { Feature } from '../core/feature.js'
import { adviceOnCopy, Origin } from '../core/home/origin.js'
import { TwinAlarm } from '../core/home/twin.js'
import type { MailSetup } from '../features/mail/feature.js'
import { mailFeature } from '../features/mail/feature.js'
import { refuseIfLocked } from '../features/mail/settings.js'
import { loadSteps } from '../features/mail/steps.js'
import { teamFeature } from '../features/team/feature.js'
import type { TeamSetup } from '../features/team/team.js'
import { messageOf, RookeryError } from '../protocol/errors.js'
import { channelName, hasOtherSpellings } from '../protocol/swarmrelay/names.js'
import { emitWarning, type Warn } from '../protocol/unknown-options.js'
import { FEATURES } from './features.js'
import { type Config, overridden } from './home/config.js'
import { partitionEnforcer } from './home/partition-file.js'
import { Node } from './node.js'
import type { LaunchOptions } from './options.js'
import type { Platform } from './platform.js'

const PUBLIC_WARNING =
  'This node is joining the public mesh. Every channel that it has joined, or joins now, becomes public with all its history.'

/** `open` starts the caller's servers. Settings are remembered only once those run too. */
export async function startNode(
  platform: Platform,
  options: LaunchOptions,
  open: (node: Node, config: Config) => Promise<void>,
): Promise<Node> {
  const { home } = platform
  const { steps = [], resolver, ...mailSettings } = options.mail ?? {}
  const config = overridden(await platform.readConfig(), options, mailSettings)
  const mail: MailSetup = {
    config: config.mail,
    steps: await loadSteps(home, config.mail, steps),
    resolver,
    homeFiles: platform.files,
    saveConfig: (change) => platform.updateConfig((saved) => ({ ...saved, mail: change(saved.mail) })),
  }
  if (resolver) refuseIfLocked(config.mail, 'resolver')
  const join = options.join ?? []
  if (!Array.isArray(join)) throw new RookeryError('invalid_input', 'join: expected an array')
  join.forEach(channelName)
  const isPublic = options.public === true
  const logger = platform.openLog(config.logLevel, options.logFile)
  const warn = warningsTo(logger, options.onWarning ?? emitWarning)
  const existingKey = await platform.readKey()
  const store = await platform.openStore()
  store.quota.limitBytes = config.quota || 0
  let node: Node | undefined
  try {
    const key = existingKey ?? (await platform.createKey())
    const origin = new Origin(store)
    if (!existingKey) await origin.noteNewKey()
    const directory = await Directory.load(store.records('directory'), key.identity.did, isPublic)
    const network = await platform.openNetwork(config, { key, store, directory, warn }, isPublic)
    const twin = new TwinAlarm(warn)
    const parts = {
      key,
      store,
      network,
      directory,
      home,
      alfNetwork: config.network,
      origin,
      twin,
      logger,
      warn,
    }
    const team: TeamSetup = {
      files: platform.files,
      isPublic,
      startsClosed: options.startsClosed === true,
      servesHttp: config.http !== false,
      isExposed: config.exposeTeam,
      saveExposed: () => platform.updateConfig((saved) => ({ ...saved, exposeTeam: true })),
    }
    node = new Node(
      parts,
      FEATURES,
      new Map<Feature, unknown>([
        [mailFeature, mail],
        [teamFeature, team],
      ]),
    )
    // A node that has entered its team no longer waits to, even if it later leaves.
    node.serviceOf(teamFeature).onMembership.push(() => {
      team.startsClosed = false
    })
    if (origin.isUnconfirmedCopy) warn(adviceOnCopy(home))
    const enforcePartition = partitionEnforcer(platform.files, home, network)
    await enforcePartition()
    await node.start(
      config.peers,
      join.filter((name) => !hasOtherSpellings(name)),
    )
    await open(node, config)
    // Until its control socket was open, the node could not be told of a change.
    await enforcePartition()
    await platform.writeConfig(config)
    if (isPublic) warn(PUBLIC_WARNING)
    if (config.mail.alfRelay && !config.http) warn('The ALF relay takes no clients without --http.')
    await node.connect()
    // By now the peers have said how they spell these.
    for (const name of join.filter(hasOtherSpellings)) await node.core.channels.join(name)
    return node
  } catch (error) {
    await (node ?? store).close()
    throw error
  }
}

/** A warning goes to the log and to the program, whose listener must not be able to stop the node's work. */
function warningsTo(logger: Logger, tell: Warn): Warn {
  return (message): void => {
    logger.warn(message)
    try {
      tell(message)
    } catch (error) {
      logger.warn({ cause: messageOf(error) }, 'onWarning threw')
    }
  }
}
