// The program of a `Hasher`'s thread. Each message is a length, up to which it then hashes the file.
import { createHash } from 'node:crypto'
import { readSync } from 'node:fs'
import { type MessagePort, parentPort, workerData } from 'node:worker_threads'
import { LIMITS } from '../../../protocol/limits.js'

export interface Hashed {
  bytes: number
  /** Of those bytes, in hex. */
  digest: string
}

const port = parentPort as MessagePort
const descriptor: number = workerData
const hash = createHash('sha256')
const buffer = Buffer.allocUnsafe(LIMITS.filePieceBytes)
let bytes = 0

port.on('message', (length: number) => {
  do {
    const wanted = Math.min(buffer.length, length - bytes)
    if (readSync(descriptor, buffer, 0, wanted, bytes) < wanted)
      throw new Error('the partial file was cut short')
    hash.update(buffer.subarray(0, wanted))
    bytes += wanted
    port.postMessage({ bytes, digest: hash.copy().digest('hex') } satisfies Hashed)
  } while (bytes < length)
})
