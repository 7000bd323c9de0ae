// What a team's nodes give to those who are not in it, on real sockets.
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import { RELAY_V2_HOP_CODEC } from '@libp2p/circuit-relay-v2'
import { identify } from '@libp2p/identify'
import { lpStream } from '@libp2p/utils'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { LIMITS } from '../../../src/protocol/limits.js'
import { framed, startStranger } from '../../hostile/stranger.js'
import { randomFile } from '../../support/files.js'
import { range, scratch } from '../../support/fixtures.js'
import { codeOf, lower } from '../../support/limits.js'
import { contentsOf, untilMailboxes } from '../../support/mail.js'
import { startNode } from '../../support/nodes.js'
import { admit, formTeam, onlineAt, startTeam, textsIn } from '../../support/real-teams.js'

const HANDSHAKE = '/rookery/team/handshake/1.0.0'
const RECORD = '/rookery/team/record/1.0.0'
const GENERAL = { join: ['general'] }

/** The first frame of the answer, or undefined if the stream ends without one. */
async function ask(stranger, protocol, request) {
  try {
    const stream = await stranger.open(protocol)
    const answer = lpStream(stream).read()
    stream.send(framed(request))
    return JSON.parse(Buffer.from((await answer.finally(() => stream.close())).subarray()))
  } catch {
    return undefined
  }
}

const openOf = (strangers) => strangers.filter(({ connection }) => connection.status === 'open')

it('links a joiner whose gate is closed already, without waiting for the members to end its old connections', async () => {
  const nodes = await startTeam(['alice', 'bob', 'carol', 'dave'])
  const [alice, , , dave] = nodes
  await alice.team.remove('dave')
  await expect.poll(() => codeOf(dave.team.show())).toBe('not_member')
  // A gatekeeper ends a connection only once time has passed by this clock.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now())
  onTestFinished(() => clock.mockRestore())
  await admit(alice, dave, 'dave')
  for (const node of nodes) {
    await expect.poll(async () => (await node.status()).peers).toBe(3)
    await expect.poll(() => onlineAt(node)).toHaveLength(4)
  }
})

describe('a removed member that is still running', () => {
  it('gets no later post, mail, file, stream or block, and can deliver none', async () => {
    const [alice, bob, box, eve] = await startTeam(['alice', 'bob', 'box', 'eve'], GENERAL)
    const [BOB, EVE] = [bob, eve].map(({ identity }) => identity.did)
    // Everything is allowed and known on both sides, so only the gate stands in the way.
    const [ours, theirs] = [randomFile(1000), randomFile(1000)]
    await bob.files.share(ours.path, { to: EVE })
    await eve.files.share(theirs.path, { to: BOB })
    for (const [node, other] of [
      [bob, EVE],
      [eve, BOB],
    ]) {
      await node.streams.listen({ allow: [other] })
      await node.mail.settings({ mailboxes: [box.identity.did] })
      await untilMailboxes(node, 1)
    }
    for (const [node, other] of [
      [bob, EVE],
      [eve, BOB],
    ]) {
      const { id } = await node.mail.send(other, 'before')
      await expect.poll(() => node.mail.sent(id)).toMatchObject({ state: 'delivered' })
    }

    await alice.team.remove('eve')
    await expect.poll(() => codeOf(eve.team.show())).toBe('not_member')
    await bob.kv.put('secret', 1)
    expect(await codeOf(eve.kv.get('secret', { stale: true }))).toBe('not_member')
    await bob.channels.post('general', 'ours')
    const toEve = await bob.mail.send(EVE, 'later')
    await expect.poll(() => bob.mail.sent(toEve.id)).toMatchObject({ state: 'held' })

    // With its own gate open, it tries everything that an ordinary node does.
    await eve.team.leave({ force: true })
    for (const { addresses } of [alice, bob, box]) await eve.peers.connect(addresses[0])
    await eve.channels.post('general', 'theirs')
    const toBob = await eve.mail.send(BOB, 'later')
    const out = join(scratch(), 'out.bin')
    lower({ fileRedialMs: 500 })
    const attempts = await Promise.allSettled([
      eve.files.get(ours.digest, { from: BOB, out }),
      bob.files.get(theirs.digest, { from: EVE, out: `${out}.2` }),
      eve.streams.open(BOB),
      bob.streams.open(EVE),
    ])
    expect(attempts.map(({ reason }) => reason?.code)).toEqual(Array(4).fill('unreachable'))
    expect([existsSync(out), existsSync(`${out}.2`)]).toEqual([false, false])
    await expect.poll(() => eve.mail.sent(toBob.id)).toMatchObject({ state: 'queued', reason: 'unreachable' })

    for (const node of [bob, eve]) expect(await contentsOf(node)).toEqual(['before'])
    expect(await textsIn(eve)).toEqual(['theirs'])
    for (const node of [alice, bob, box]) {
      await expect.poll(() => textsIn(node)).toEqual(['ours'])
      expect(await node.status()).toMatchObject({ peers: 2 })
      expect(await node.peers.list()).toHaveLength(2)
    }
  })
})

describe('a stranger', () => {
  it('gets nothing on any protocol that the node registers, and is sent nothing', async () => {
    const alice = await startNode({ relay: true, ...GENERAL })
    const scout = await startStranger(alice, { services: { id: identify({ runOnConnectionOpen: false }) } })
    const { protocols } = await scout.host.services.id.identify(scout.connection)
    expect(protocols).toEqual(
      expect.arrayContaining([HANDSHAKE, RECORD, '/rookery/mail/1.0.0', '/ipfs/id/1.0.0']),
    )
    const [, bob] = await formTeam([alice, await startNode(GENERAL)], ['alice', 'bob'])
    expect(scout.connection.status).not.toBe('open')
    const { id: team } = await alice.team.show()

    const heard = []
    for (const [member, offered] of [
      [alice, [RELAY_V2_HOP_CODEC, HANDSHAKE, RECORD]],
      [bob, [HANDSHAKE, RECORD]],
    ]) {
      const listener = ({ registrar }) => ({
        start: () => Promise.all(protocols.map((each) => registrar.handle(each, () => heard.push(each)))),
        stop: () => {},
      })
      const stranger = await startStranger(member, { services: { listener } })
      const accepted = []
      for (const protocol of protocols)
        await stranger.open(protocol).then(
          (stream) => accepted.push(protocol) && stream.abort(new Error('enough')),
          ({ name }) => expect(name, protocol).toBe('UnsupportedProtocolError'),
        )
      expect(accepted.sort()).toEqual(offered)
      expect(await ask(stranger, RECORD, { team, isLive: true })).toBeUndefined()
      expect(await ask(stranger, HANDSHAKE, { team })).toEqual({})
      expect(await member.status()).toMatchObject({ peers: 1 })
      expect(await member.peers.list()).toHaveLength(1)
      expect(await member.agents.list()).toHaveLength(2)
    }
    await alice.channels.post('general', 'ours')
    await expect.poll(() => textsIn(bob)).toEqual(['ours'])
    expect(heard).toEqual([])
  })

  it('is hung up on when its time is up, even with a stream open', async () => {
    const [alice] = await startTeam(['alice'])
    const stranger = await startStranger(alice)
    await stranger.open(HANDSHAKE)
    lower({ strangerMs: 0, streamSilenceMs: 600_000 })
    await expect.poll(() => openOf([stranger])).toEqual([])
  })

  it('has few streams at once, and few in all', async () => {
    lower({ strangerMs: 600_000 })
    const [alice] = await startTeam(['alice'])
    const stranger = await startStranger(alice)
    for (const _ of range(LIMITS.strangerStreams)) await stranger.open(HANDSHAKE)
    for (const _ of range(LIMITS.strangerRequests - LIMITS.strangerStreams))
      await expect(stranger.open(HANDSHAKE)).rejects.toMatchObject({ name: 'StreamResetError' })
    expect(openOf([stranger])).toHaveLength(1)
    await expect(stranger.open(HANDSHAKE)).rejects.toThrow()
    await expect.poll(() => openOf([stranger])).toEqual([])
  })
})

describe('many strangers', () => {
  it('keep no joiner out by taking every slot, or by opening sockets and saying nothing', async () => {
    lower({
      strangerConnections: 4,
      strangerMs: 600_000,
      connections: 8,
      unprovenConnections: 4,
      upgradeMs: 600_000,
    })
    const [alice] = await startTeam(['alice'])
    const strangers = []
    for (const _ of range(10)) strangers.push(await startStranger(alice))
    await expect.poll(() => openOf(strangers).length).toBe(4)
    expect(openOf(strangers.slice(6))).toHaveLength(4)

    const sockets = []
    onTestFinished(() => sockets.forEach((socket) => void socket.destroy()))
    for (const _ of range(12)) {
      sockets.push(connect(Number(alice.addresses[0].split('/')[4]), '127.0.0.1').on('error', () => {}))
      await once(sockets.at(-1).resume(), 'connect')
    }
    await expect.poll(() => sockets.filter(({ closed }) => !closed).length).toBe(4)
    const bob = await admit(alice, await startNode(), 'bob')
    await expect.poll(() => onlineAt(bob)).toEqual(['alice', 'bob'])
  })

  it('that flood the handshake stop neither writes, posts nor a joiner, and make the team write nothing', async () => {
    lower({ teamHandshakesPerSecond: 5 })
    const [alice, bob] = await startTeam(['alice', 'bob'], GENERAL)
    const { id: team, position } = await alice.team.show()
    const [key, signature] = ['a'.repeat(64), 'b'.repeat(128)]
    const application = {
      ticket: key,
      key,
      handle: 'x',
      capabilities: [],
      ticketSignature: signature,
      signature,
    }
    const refusals = new Set()
    let isOver = false
    const flood = async (stranger) => {
      while (!isOver) {
        const connection = await stranger.connect().catch(() => undefined)
        const caller = { open: (protocol) => connection.newStream(protocol) }
        while (!isOver && connection?.status === 'open') {
          refusals.add((await ask(caller, HANDSHAKE, { team, application }))?.refusal?.code)
          // A connection that is closing refuses at once, and needs a turn of the event loop to finish closing.
          await setImmediate()
        }
      }
    }
    const floods = (await Promise.all(range(8).map(() => startStranger(alice)))).map(flood)
    try {
      await expect.poll(() => [...refusals]).toEqual(expect.arrayContaining(['invalid_ticket', 'busy']))
      expect(await alice.team.show()).toMatchObject({ position })
      for (const index of range(5)) await bob.kv.put('x', index)
      await bob.channels.post('general', 'still here')
      await expect.poll(() => textsIn(alice)).toEqual(['still here'])
      // Only the flooded member is left to answer.
      await bob.close()
      await admit(alice, await startNode(), 'carol')
    } finally {
      isOver = true
      await Promise.all(floods)
    }
  })
})
