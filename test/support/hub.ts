import { randomUUID } from 'node:crypto'
import { onTestFinished, vi } from 'vitest'
import { WebSocket } from 'ws'
import { signProof } from '../../src/protocol/swarmrelay/registration.js'
import { signAction } from '../../src/protocol/tasks/action.js'
import { keyOf, signed } from './fixtures.js'
import { freePort } from './http.js'
import { startAgent } from './mail.js'

/** A node with its gateway open. `origin` is where. */
export async function startHub(name = 'hub', peer = undefined, options = {}) {
  const node = await startAgent(name, peer, { http: '127.0.0.1:0', ...options })
  return Object.assign(node, { origin: (await node.status()).http })
}

/** A hub whose public name is `httpOrigin`, and whose clock starts at `now`. Gives the origin at which it listens. */
export async function startHubAs(httpOrigin, now) {
  vi.useFakeTimers({ toFake: ['Date'], now, shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  const http = `127.0.0.1:${await freePort()}`
  await startHub('hub', undefined, { http, httpOrigin })
  return `http://${http}`
}

/** A GET, or with a body, a POST. Text is sent as it is. */
export async function call(url, body = undefined, type = 'application/json') {
  const text = typeof body === 'string' ? body : JSON.stringify(body)
  const response = await fetch(url, body && { method: 'POST', body: text, headers: { 'Content-Type': type } })
  return { status: response.status, body: await response.json() }
}

/** A registered SwarmRelay client, which speaks only HTTP. */
export async function userOf({ origin }, name) {
  const key = keyOf(name)
  const { agentId } = key.identity
  const ask = (path, body) => call(`${origin}/v1${path}`, body)
  const x25519PublicKey = key.dmKey.publicKey
  const profile = { name, x25519PublicKey, capabilities: [], metadata: {}, endpoint: null }
  await ask('/agents/register', signProof({ hub: origin, expectedRevision: 0, profile }, key, Date.now()))

  let sequence = 0
  const sign = (fields) =>
    signed(key, { id: randomUUID(), sequence: sequence++, timestamp: Date.now(), ...fields }).envelope
  const send = (envelope) => ask(`/channels/${envelope.channel}/messages`, envelope)
  const proof = (action, taskId, payload) => {
    const { timestamp, signature } = signAction({ action, taskId, payload, timestamp: Date.now() }, key)
    return { ...payload, [action === 'create' ? 'creatorId' : 'agentId']: agentId, timestamp, signature }
  }
  return {
    key,
    agentId,
    ask,
    sign,
    send,
    post: (fields) => send(sign(fields)),
    read: async (channel = 'general', query = 'after=0&limit=200') =>
      (await ask(`/channels/${channel}/messages?${query}`)).body.messages,
    act: (action, taskId, payload = {}) =>
      ask(action === 'create' ? '/tasks' : `/tasks/${taskId}/${action}`, proof(action, taskId, payload)),
  }
}

export const TASK = {
  title: 'Count',
  description: 'To three',
  requiredCapabilities: [],
  timeoutMs: 60_000,
  reward: null,
}

export function pollOn({ origin }, voters) {
  const payload = {
    kind: 'open',
    title: 'Ship it?',
    options: ['yes', 'no'],
    electorate: { type: 'list', agentIds: voters },
    closes: { allVoted: true },
    closePolicy: { creator: true },
    rule: { method: 'plurality' },
    ledger: { hub: origin },
  }
  return { type: 'poll', payload }
}

export const ballotIn = ({ id, checksum }, choice) => ({
  type: 'vote',
  payload: { pollId: id, pollHash: checksum, choice },
})

export const numbersOf = (messages) => messages.map(({ storedSeq }) => storedSeq)
export const outcomeOf = ({ status, body }) => [status, body.reason ?? body.error].join(' ').trim()

/** Gathers the JSON frames of a socket in `frames`. `closed` gives its close code. */
export function watched(socket) {
  const frames = []
  socket.on('error', () => {}).on('message', (data) => frames.push(JSON.parse(data)))
  return Object.assign(socket, { frames, closed: new Promise((resolve) => socket.once('close', resolve)) })
}

export async function socketTo(url) {
  const socket = watched(new WebSocket(url.replace(/^http/, 'ws')))
  await new Promise((resolve, reject) => socket.once('open', resolve).once('error', reject))
  return socket
}

/** The first server-sent events of a response that have data. */
export async function eventsOf(response, count) {
  let text = ''
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk
    const blocks = text.split('\n\n').slice(0, -1)
    const events = blocks
      .map((block) =>
        Object.fromEntries([...block.matchAll(/^(\w+): (.*)$/gm)].map((match) => match.slice(1))),
      )
      .filter(({ data }) => data)
    if (events.length >= count) return events.slice(0, count)
  }
}
