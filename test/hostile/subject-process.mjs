// A node that a test can weigh. It answers each message with its memory, after collecting garbage, and its handles.
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { Rookery } from '../../dist/index.js'

await Rookery.start({ ...JSON.parse(process.argv[2]), onWarning: () => {} })
process.on('disconnect', () => process.exit())
process.on('message', async () => {
  // Buffers are freed some time after the collection that finds them.
  for (let round = 0; round < 2; round++) await delay(10, globalThis.gc())
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  process.send({
    bytes: heapUsed + arrayBuffers,
    // `maxRSS` would start at the size of the parent process.
    peakBytes: /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1] * 1024,
    sockets: process.getActiveResourcesInfo().filter((kind) => kind === 'TCPSocketWrap').length,
    timers: process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length,
    files: readdirSync('/dev/fd').length,
  })
})
process.send('ready')
