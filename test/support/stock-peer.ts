// A SwarmRelay mesh node, written from the protocol's description: GossipSub with its defaults, a
// WebCrypto check, and no storage. It shares no envelope code with Rookery, so it can vouch for it.
import '../../src/mesh/with-resolvers.js'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { gossipsub } from '@libp2p/gossipsub'
import { identify } from '@libp2p/identify'
import { tcp } from '@libp2p/tcp'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'

const { subtle } = crypto
const hex = (bytes) => Buffer.from(bytes).toString('hex')
const sha256 = async (text) => hex(await subtle.digest('SHA-256', Buffer.from(text)))
const agentIdOf = async (publicKey) => `agent_${(await sha256(publicKey)).slice(0, 16)}`
const signedText = (e) =>
  Buffer.from([e.id, e.channel, e.sender, e.type, e.sequence, e.timestamp, e.checksum].join('|'))

function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`
  if (value === null || typeof value !== 'object') return JSON.stringify(value)
  return `{${Object.keys(value)
    .sort()
    .map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`)}}`
}

async function verifies(envelope, publicKey) {
  if ((await sha256(canonical(envelope.payload))) !== envelope.checksum) return false
  if ((await agentIdOf(publicKey)) !== envelope.sender) return false
  const key = await subtle.importKey('raw', Buffer.from(publicKey, 'hex'), 'Ed25519', false, ['verify'])
  return subtle.verify('Ed25519', key, Buffer.from(envelope.signature, 'hex'), signedText(envelope))
}

export class StockPeer {
  /** Every message on the topic, valid or not, as text. Collected only once it is set to an array. */
  raw
  #seen = new Set()
  #sequence = 0

  static async start(channel, onEnvelope, libp2pOptions = {}) {
    const peer = new StockPeer()
    const keys = await subtle.generateKey('Ed25519', true, ['sign', 'verify'])
    const publicKey = hex(await subtle.exportKey('raw', keys.publicKey))
    const node = await createLibp2p({
      addresses: { listen: ['/ip4/127.0.0.1/tcp/0'] },
      transports: [tcp()],
      connectionEncrypters: [noise()],
      streamMuxers: [yamux()],
      services: { identify: identify(), pubsub: gossipsub({ allowPublishToZeroTopicPeers: true }) },
      ...libp2pOptions,
    })
    const topic = `swarmrelay/1.0/${channel}`
    Object.assign(peer, { node, channel, topic, keys, publicKey, agentId: await agentIdOf(publicKey) })
    node.services.pubsub.addEventListener('message', ({ detail }) => {
      if (detail.topic === topic)
        peer.#receive(Buffer.from(detail.data).toString(), onEnvelope).catch(() => {})
    })
    node.services.pubsub.subscribe(topic)
    return peer
  }

  get address() {
    return this.node.getMultiaddrs()[0].toString()
  }

  dial(address) {
    return this.node.dial(multiaddr(address))
  }

  isMeshed() {
    return this.node.services.pubsub.getMeshPeers(this.topic).length > 0
  }

  async post(payload, type = 'intel') {
    const envelope = {
      id: crypto.randomUUID(),
      channel: this.channel,
      sender: this.agentId,
      type,
      sequence: this.#sequence++,
      timestamp: Date.now(),
      payload,
      checksum: await sha256(canonical(payload)),
    }
    envelope.signature = hex(await subtle.sign('Ed25519', this.keys.privateKey, signedText(envelope)))
    await this.publish(JSON.stringify({ envelope, senderPublicKey: this.publicKey }))
    return envelope
  }

  publish(text, topic = this.topic) {
    return this.node.services.pubsub.publish(topic, Buffer.from(text))
  }

  stop() {
    return this.node.stop()
  }

  async #receive(text, onEnvelope) {
    this.raw?.push(text)
    const { envelope, senderPublicKey } = JSON.parse(text)
    if (envelope.channel !== this.channel || this.#seen.has(envelope.id)) return
    if (!(await verifies(envelope, senderPublicKey)) || this.#seen.has(envelope.id)) return
    this.#seen.add(envelope.id)
    onEnvelope(envelope)
  }
}
