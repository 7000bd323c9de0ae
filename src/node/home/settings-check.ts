import { channelName } from '../../protocol/swarmrelay/names.js'
import type { StartOptions } from '../options.js'
import { overridden, readConfig } from './config.js'
import { readSwarmKey } from './swarm-key.js'

/** @throws {RookeryError} if the home's settings, with these in place of them, would keep a node from starting. */
export async function checkSettings(home: string, options: StartOptions = {}): Promise<void> {
  options.join?.forEach(channelName)
  const { swarmKey } = overridden(await readConfig(home), options, options.mail ?? {})
  if (swarmKey) await readSwarmKey(swarmKey)
}
