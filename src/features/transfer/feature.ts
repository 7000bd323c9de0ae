import { defineFeature } from '../../core/feature.js'
import { FileService } from './files/service.js'
import { transferOperations } from './operations.js'
import { StreamService } from './streams/service.js'

export interface Transfer {
  streams: StreamService
  files: FileService
}

/** Byte streams between two agents, and files that one shares with another. */
export const transferFeature = defineFeature({
  needs: {},
  operations: transferOperations,
  create: (core): Transfer => ({
    streams: new StreamService(core),
    files: new FileService(core),
  }),
  async load({ streams, files }): Promise<void> {
    await files.serve()
    await streams.serve()
  },
  stop({ streams, files }): Promise<void> {
    streams.stop()
    return files.stop()
  },
})
