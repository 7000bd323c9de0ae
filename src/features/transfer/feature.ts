import { defineFeature } from '../../core/feature.js'
import { FileService } from './files/service.js'
import { StreamService } from './streams/service.js'

/** Byte streams between two agents, and files that one shares with another. */
export const transferFeature = defineFeature({
  needs: {},
  create: (core) => ({
    streams: new StreamService(core, core.finder),
    files: new FileService(core, core.finder),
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
