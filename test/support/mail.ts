import '../../src/mesh/with-resolvers.js'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { generateKeyPairFromSeed } from '@libp2p/crypto/keys'
import { tcp } from '@libp2p/tcp'
import { lpStream } from '@libp2p/utils'
import { multiaddr } from '@multiformats/multiaddr'
import { Level } from 'level'
import { createLibp2p } from 'libp2p'
import { expect, onTestFinished } from 'vitest'
import { MAIL_PROTOCOL, readBatch, writeBatch } from '../../src/features/mail/batch.js'
import { createKey } from '../../src/node/home/key-file.js'
import { scratch, seedOf } from './fixtures.js'
import { startNode } from './nodes.js'

export { contentsOf, deliver, didOf, letter, PHRASE, WAIT } from './messages.js'

export async function homeOf(name, config, seed = seedOf(name)) {
  const home = scratch()
  await createKey(home, { seed: seed.toString('hex') })
  if (config) writeFileSync(join(home, 'config.json'), JSON.stringify(config))
  return home
}

/** A node with the key of `keyOf(name)`, linked to `peer` if that is given. */
export async function startAgent(name, peer, options = {}) {
  const home = options.home ?? (await homeOf(name))
  return Object.assign(await startNode({ peers: peer?.addresses, ...options, home }), { dir: home })
}

export async function untilMailboxes(node, count) {
  await expect.poll(async () => (await node.mail.resolve()).mailboxes).toHaveLength(count)
}

/** Speaks the mail protocol with the key of `keyOf(name)`, and follows none of a node's rules. */
export async function startCaller(name, services = {}) {
  const host = await createLibp2p({
    privateKey: await generateKeyPairFromSeed('Ed25519', seedOf(name)),
    transports: [tcp()],
    connectionEncrypters: [noise()],
    streamMuxers: [yamux()],
    services,
  })
  onTestFinished(() => host.stop())
  const framesOf = (stream) => {
    const framed = lpStream(stream, { maxBufferSize: 64 * 1024 * 1024 })
    return {
      read: async () => (await framed.read()).subarray(),
      write: (data) => framed.write(Buffer.from(data)),
    }
  }
  /** Sends each batch in turn on one stream, and gives the last answer. */
  async function talk(node, ...batches) {
    const stream = await host.dialProtocol(multiaddr(node.addresses[0]), MAIL_PROTOCOL.id)
    const frames = framesOf(stream)
    const answers = []
    for (const [header, messages] of batches) {
      await writeBatch(frames, header, messages)
      answers.push(await readBatch(frames))
    }
    await stream.close()
    return answers.at(-1)
  }
  return {
    host,
    talk,
    /** For each message, the reason for which it was refused, or null. */
    async hand(node, ...wires) {
      const { header } = await talk(node, [{ op: 'deliver' }, wires])
      return header.results.map((refusal) => refusal?.reason ?? null)
    },
    /** Answers each batch that is brought to it with what `answer` gives. */
    serve: (answer) =>
      host.handle(MAIL_PROTOCOL.id, async (stream) => {
        const frames = framesOf(stream)
        await writeBatch(frames, ...answer(await readBatch(frames)))
        await stream.close()
      }),
  }
}

/** Every file of a stopped node, and every key and value in its store, which LevelDB may have compressed. */
export async function everythingIn(home) {
  const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())
  const texts = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1'))
  const store = new Level(files.find(({ name }) => name === 'CURRENT').parentPath)
  const rows = await store.iterator().all()
  await store.close()
  return [...texts, ...rows.flat()].join('\n')
}
