import { isAbsolute } from 'node:path'
import { z } from 'zod'
import { Mutex } from '../../core/async/mutex.js'
import { expandPath } from '../../core/home/expansion.js'
import { pathIn } from '../../core/home/paths.js'
import { changed, mailConfigSchema } from '../../features/mail/settings.js'
import { parseAddress, parseAnnouncedAddress, parseListenAddress } from '../../mesh/addresses.js'
import { DEFAULT_NETWORK } from '../../protocol/alf/message.js'
import { isRefusal, messageOf, RookeryError } from '../../protocol/errors.js'
import { parseJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { explain, originSchema } from '../../protocol/schema.js'
import { readIfPresent, replaceFile } from '../../store/durable-file.js'
import { LOG_LEVELS, type StartOptions } from '../options.js'
import { endpointOf } from './endpoint.js'

function addresses(parse: typeof parseAddress, most: number): z.ZodType<string[]> {
  const address = z.string().transform((text, context) => {
    try {
      return parse(text).toString()
    } catch (error) {
      context.addIssue(messageOf(error))
      return z.NEVER
    }
  })
  return z.array(address).max(most).default([])
}

const endpoint = z
  .preprocess(
    (value) => (typeof value === 'number' ? String(value) : value),
    z.custom<string | false>(
      (value) => value === false || (typeof value === 'string' && endpointOf(value)),
      'expected PORT or "HOST:PORT", or false',
    ),
  )
  .default(false)

const configSchema = z.strictObject({
  listen: addresses(parseListenAddress, LIMITS.addressesPerPeer),
  announce: addresses(parseAnnouncedAddress, LIMITS.addressesPerPeer),
  peers: addresses(parseAddress, LIMITS.knownPeers),
  lan: z.boolean().default(false),
  relay: z.boolean().default(false),
  swarmKey: z
    .custom<string | false>(
      (value) => value === false || (typeof value === 'string' && value !== ''),
      'expected the path of a key file, or false',
    )
    .default(false),
  network: z.string().trim().min(1).max(LIMITS.idLength).default(DEFAULT_NETWORK),
  http: endpoint,
  httpOrigin: z
    .union([z.literal(false), originSchema], 'expected an origin such as "https://hub.example", or false')
    .default(false),
  exposeTeam: z.boolean().default(false),
  metrics: endpoint,
  quota: z.union([z.literal(false), z.int().min(1)], 'expected a number of bytes, or false').default(false),
  logLevel: z.string().trim().toLowerCase().pipe(z.enum(LOG_LEVELS)).default('info'),
  mail: mailConfigSchema.default({}),
})

export type Config = z.output<typeof configSchema>

export function defaultConfig(): Config {
  return configSchema.parse({})
}

/** @throws {RookeryError} `invalid_config`, naming the file and the member. */
export async function readConfig(home: string): Promise<Config> {
  const path = pathIn(home, 'config')
  const json = parseJson((await readIfPresent(path)) ?? Buffer.from('{}'))
  if (isRefusal(json)) throw new RookeryError('invalid_config', `${path} is ${json.message}`)
  const parsed = configSchema.safeParse(json.value)
  if (!parsed.success)
    throw new RookeryError('invalid_config', `${path}: ${explain(parsed.error)}${adviceOn(parsed.error)}`)
  const { swarmKey } = parsed.data
  // The node remembers an absolute path, which has been expanded already.
  if (!swarmKey || isAbsolute(swarmKey)) return parsed.data
  try {
    return { ...parsed.data, swarmKey: expandPath(swarmKey, 'swarmKey', home) }
  } catch (error) {
    throw new RookeryError('invalid_config', `${path}: ${messageOf(error)}`)
  }
}

/** People often put a channel's rules into this file, so an unknown setting says where those belong. */
function adviceOn({ issues: [issue] }: z.ZodError): string {
  if (issue?.code !== 'unrecognized_keys' || issue.path.length > 0) return ''
  const members = Object.keys(configSchema.shape).join(', ')
  return `. The settings are ${members}. Channels and their rules are set with "rookery join" and "rookery block".`
}

/** `config`, with each setting that is given in place of the remembered one. */
export function overridden(config: Config, given: StartOptions, mail: unknown): Config {
  const settings = Object.entries(config).map(([name, value]) => [
    name,
    given[name as keyof typeof given] ?? value,
  ])
  const parsed = configSchema.safeParse({ ...Object.fromEntries(settings), mail: changed(config.mail, mail) })
  if (!parsed.success) throw new RookeryError('invalid_input', explain(parsed.error))
  // A remembered path must mean the same file from any folder.
  return given.swarmKey ? { ...parsed.data, swarmKey: expandPath(given.swarmKey, 'swarmKey') } : parsed.data
}

const updates = new Mutex()

/** For a node that runs. One change is made at a time, so that none undoes another. */
export function updateConfig(home: string, change: (config: Config) => Config): Promise<void> {
  return updates.run(async () => writeConfig(home, change(await readConfig(home))))
}

export function writeConfig(home: string, config: Config): Promise<void> {
  return replaceFile(pathIn(home, 'config'), `${JSON.stringify(config, null, 2)}\n`)
}
