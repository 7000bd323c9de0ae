import { readFile } from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import { expandPath } from '../../core/home/expansion.js'
import { parseAddress, peerIdIn } from '../../mesh/addresses.js'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { decodeText } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'

const SHIPPED = fileURLToPath(new URL('../../../bootstrap/peers.txt', import.meta.url))

/**
 * The addresses of the public mesh's bootstrap peers.
 * @throws {RookeryError} `invalid_config`.
 */
export async function readBootstrapList(): Promise<string[]> {
  const given = process.env.ROOKERY_BOOTSTRAP
  const path = given ? expandPath(given, 'ROOKERY_BOOTSTRAP') : SHIPPED
  try {
    const lines = decodeText(await readFile(path)).split(/[\r\n]/)
    const addresses = lines.map((line) => line.replace(/#.*/, '').trim()).filter(Boolean)
    if (addresses.length > LIMITS.knownPeers) throw new Error(`it has more than ${LIMITS.knownPeers} peers`)
    return addresses.map((text) => {
      const address = parseAddress(text)
      if (!peerIdIn(address)) throw new Error(`${address} must end in /p2p/PEER_ID`)
      return address.toString()
    })
  } catch (error) {
    throw new RookeryError('invalid_config', `The bootstrap list ${path}: ${messageOf(error)}`)
  }
}
