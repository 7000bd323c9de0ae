// While a devnet is partitioned, each home lists the peers on the other sides. So its node refuses them however it is started.
import { join } from 'node:path'
import { z } from 'zod'
import type { Network } from '../../core/network.js'
import type { HomeFiles } from '../../core/parts.js'
import { RookeryError } from '../../protocol/errors.js'
import { jsonIn } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'

const partitionSchema = z.object({ cutOff: z.array(z.string()).max(LIMITS.devnetNodes) })

export function partitionPath(home: string): string {
  return join(home, 'partition.json')
}

export function encodePartition(cutOff: string[]): string {
  return `${JSON.stringify({ cutOff })}\n`
}

/**
 * Gives a function that has the network refuse the peers which the file lists at that moment.
 * It throws `invalid_config` if the file is damaged.
 */
export function partitionEnforcer(files: HomeFiles, home: string, network: Network): () => Promise<void> {
  const path = partitionPath(home)
  let wasPartitioned = false
  return async (): Promise<void> => {
    const bytes = await files.read(path)
    const peerIds = bytes ? partitionSchema.safeParse(jsonIn(bytes)).data?.cutOff : []
    if (!peerIds)
      throw new RookeryError('invalid_config', `${path} is damaged. "rookery devnet heal" removes it.`)
    if (bytes || wasPartitioned) network.cutOff(peerIds)
    wasPartitioned = bytes !== undefined
  }
}
