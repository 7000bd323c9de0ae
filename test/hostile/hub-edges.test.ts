// The limits of a hub, and of the hooks and bridges that call out. Those that are costly to reach are lowered.
import { connect } from 'node:net'
import { json, text } from 'node:stream/consumers'
import { expect, it, onTestFinished } from 'vitest'
import { HintScheduler } from '../../src/features/hooks/hint-scheduler.js'
import { registrationOf } from '../../src/protocol/alf/alias.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { carrying, NostrKey } from '../../src/protocol/swarmrelay/nostr.js'
import { signProof } from '../../src/protocol/swarmrelay/registration.js'
import { altered, keyOf, range, seedOf, signed } from '../support/fixtures.js'
import { ask, serve } from '../support/http.js'
import { ballotIn, call, pollOn, startHub, userOf } from '../support/hub.js'
import { atAndPast, codeOf, inTurn, lower, stopClock } from '../support/limits.js'
import { letter } from '../support/mail.js'
import { startNode, untilHolds } from '../support/nodes.js'
import { startNostrRelay } from '../support/nostr.js'

const outcomeOf = ({ status, body }) => [status, body.reason ?? body.error].join(' ').trim()

it('has so many agents and channels, and still serves those', async () => {
  const hub = await startHub()
  const v1 = (path, body) => call(`${hub.origin}/v1${path}`, body)
  lower({
    hubAgents: (await v1('/agents')).body.agents.length + 1,
    hubChannels: (await v1('/channels')).body.channels.length + 1,
  })
  const register = async ([name, expectedRevision]) => {
    const profile = { name, x25519PublicKey: null, capabilities: [], metadata: {}, endpoint: null }
    const proof = signProof({ hub: hub.origin, expectedRevision, profile }, keyOf(name), Date.now())
    return outcomeOf(await v1('/agents/register', proof))
  }
  expect(await register(['ann', 0])).toBe('200')
  expect(await register(['ben', 0])).toBe('503 registry_full')
  expect(await register(['ann', 1])).toBe('200')

  const ann = await userOf(hub, 'ann')
  const post = async (channel) => outcomeOf(await ann.post({ channel }))
  expect(await inTurn(['one', 'two', 'one'], post)).toEqual(['200', '403 channel_limit', '200'])
  expect(outcomeOf(await v1('/channels', { name: 'two', title: 'Two' }))).toBe('403 channel_limit')
})

it('takes so many ballots of such a size, and can close a full poll', async () => {
  lower({ hubBallots: 1 })
  const hub = await startHub()
  const [ann, ben] = [await userOf(hub, 'ann'), await userOf(hub, 'ben')]
  const poll = (await ann.post(pollOn(hub, [ann.agentId, ben.agentId]))).body.envelope
  const voteOf = async (bytes) => {
    const { type, payload } = ballotIn(poll, 0)
    const ballot = (pad) => ann.sign({ type, payload: { ...payload, pad } })
    return outcomeOf(await ann.send(ballot('x'.repeat(bytes - JSON.stringify(ballot('')).length))))
  }
  expect(await voteOf(LIMITS.hubBallotBytes + 1)).toBe('409 invalid_payload')
  expect(await voteOf(LIMITS.hubBallotBytes)).toBe('200')
  expect(outcomeOf(await ben.post(ballotIn(poll, 0)))).toBe('409 record_full')
  const payload = { kind: 'close', pollId: poll.id, pollHash: poll.checksum }
  expect(outcomeOf(await ann.post({ type: 'poll', payload }))).toBe('200')
})

it('searches the newest posts for any text and older ones for words, and cuts a long poll short', async () => {
  const hub = await startHub()
  const ann = await userOf(hub, 'ann')
  await ann.post({ payload: 'haystack' })
  const { envelope } = (await ann.post({ payload: 'x'.repeat(10_000) })).body
  const countsWithin = (hubScanBytes) => {
    lower({ hubScanBytes })
    return inTurn(['ystac', 'haystack'], async (q) => (await ann.ask(`/intel/search?q=${q}`)).body.count)
  }
  expect(await countsWithin(11_000)).toEqual([1, 1])
  expect(await countsWithin(10_000)).toEqual([0, 1])

  lower({ hubWaitMs: 20 })
  expect(await ann.read('general', `after=${envelope.storedSeq}&wait=86400`)).toEqual([])
})

it.each([
  ['headersMs', ''],
  ['mailBodyMs', 'Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{'],
])('answers 408 after %s', async (name, rest) => {
  lower({ [name]: 20 })
  const { hostname, port } = new URL((await startHub('hub', undefined, { mail: { alfRelay: true } })).origin)
  const start = (path, more) => {
    const socket = connect(port, hostname).on('error', () => {})
    onTestFinished(() => socket.destroy())
    socket.write(`POST ${path} HTTP/1.1\r\nHost: ${hostname}\r\n${more}`)
    return socket
  }
  // An earlier request, under a longer limit, shows that no other deadline has passed.
  lower({ hubBodyMs: 30_000 })
  const patient = start(
    '/v1/channels',
    'Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{',
  ).resume()
  expect(await text(start('/api/register', rest))).toMatch(/^HTTP\/1.1 408/)
  expect(patient.bytesRead).toBe(0)
})

it('forgets an alias that is not renewed', async () => {
  const { origin } = await startHub('relay', undefined, { mail: { alfRelay: true } })
  const wire = letter('ann', 'relay', {
    payload: { content: registrationOf(keyOf('ann').identity.publicKey) },
  })
  const { address } = (await call(`${origin}/api/register`, wire)).body
  const clock = stopClock(Date.now())
  const statusAfter = async (ms) => {
    clock.mockReturnValue(Date.parse(JSON.parse(wire).timestamp) + ms)
    return (await call(address, letter('ben', 'ann'))).status
  }
  expect(await atAndPast(LIMITS.aliasMs, statusAfter)).toEqual([202, 404])
})

it("reads a hook's longest answer and the console's longest form, and none that is longer", async () => {
  const node = await startNode({ join: ['general'] })
  const origin = await serve(async (request, response) =>
    response.end(JSON.stringify(await json(request)).padEnd(request.url.slice(1))),
  )
  const add = (n) => codeOf(node.hooks.add(`${origin}/${n}`))
  expect(await atAndPast(LIMITS.hookAnswerBytes, add)).toEqual(['taken', 'hook_unverified'])

  const { url } = await node.openConsole()
  const submit = async (n) => {
    const form = { channel: 'general', text: 'a', pad: 'x'.repeat(n - 'channel=general&text=a&pad='.length) }
    return (await ask(`${url}post`, { origin: new URL(url).origin, connection: 'keep-alive' }, form)).status
  }
  expect(await atAndPast(LIMITS.formBytes, submit)).toEqual([303, 413])
})

it('calls a hook so often in an hour, and then with the newest hint that waited', async () => {
  const clock = stopClock(59_999)
  const hints = []
  const scheduler = new HintScheduler({
    windowMs: 0,
    deliver: async (hint) => void hints.push(hint),
    onOutcome() {},
  })
  onTestFinished(() => scheduler.stop())
  for (const index of range(LIMITS.hookCallsPerHour)) scheduler.offer(`topic ${index}`, 'early')
  clock.mockReturnValue(59_999 + 3_600_000)
  for (const hint of ['older', 'newest']) scheduler.offer('late', hint)
  await new Promise(setImmediate)
  expect(hints).toHaveLength(LIMITS.hookCallsPerHour)
  clock.mockReturnValue(60_000 + 3_600_000)
  await expect.poll(() => hints.slice(LIMITS.hookCallsPerHour)).toEqual(['newest'])
})

it('bridges so many channels, and lists only the last entries that it skipped', async () => {
  lower({ bridgedChannels: 2, bridgeSkips: 2 })
  const [relay, node] = [await startNostrRelay(), await startNode()]
  const add = (channel) => codeOf(node.bridges.nostr(relay.url, [channel]))
  await add('general')
  const key = new NostrKey(seedOf('relayer'))
  const bridge = async () => (await node.bridges.list())[0]
  const listed = await inTurn([1, 2, 3], async (count) => {
    const forged = altered(signed(keyOf('eve')), { payload: 'forged' })
    await relay.publish(key.sign(carrying(forged), Date.now()))
    await expect.poll(async () => (await bridge()).channels[0].skipped).toBe(count)
    return (await bridge()).skipped
  })
  expect(listed.map(({ length }) => length)).toEqual([1, 2, 2])
  expect(listed[2][0]).toEqual(listed[1][1])
  expect(await inTurn(['second', 'third', 'general'], add)).toEqual(['taken', 'limit_exceeded', 'taken'])
})

it("asks again when a hub's answer is too long", async () => {
  lower({ bridgeAnswerBytes: 10_000 })
  const [hub, node] = [await startHub(), await startNode()]
  await (await userOf(hub, 'ann')).post()
  let pages = 0
  const origin = await serve(async (request, response) => {
    const { status, body } = await call(hub.origin + request.url, (await text(request)) || undefined).catch(
      () => ({ status: 503, body: {} }),
    )
    const isFirstPage = /after=0&limit=200/.test(request.url) && ++pages === 1
    response.writeHead(status).end(JSON.stringify(body).padEnd(isFirstPage ? 10_001 : 10_000))
  })
  await node.bridges.hub(origin, ['general'])
  await untilHolds(node, 1)
  expect(pages).toBe(2)
})

it('links a short last page to the whole page before it', async () => {
  const hub = await startHub()
  lower({ hubListed: 3 })
  const ann = await userOf(hub, 'ann')
  await inTurn(range(7), () => ann.post({ channel: 'general' }))
  const page = await (await fetch(`${hub.origin}/channels/general/index.md?after=6`)).text()
  expect(page).toMatch(/\[Older\]\(.*\?after=3\)/)
})
