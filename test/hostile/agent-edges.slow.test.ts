// The limits of groups, files, and what an agent's tools read. Those that are costly to reach are lowered.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { lpStream } from '@libp2p/utils'
import { expect, it, onTestFinished } from 'vitest'
import { connectTo } from '../../dist/control/client.js'
import { readJsonLines, readSmallFile } from '../../src/cli/input.js'
import { fileTools } from '../../src/mcp/tools/files.js'
import { inboxTools } from '../../src/mcp/tools/inbox.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { partialIn, randomFile } from '../support/files.js'
import { range, scratch } from '../support/fixtures.js'
import { groupOf, saidIn, untilGroup } from '../support/groups.js'
import { atAndPast, codeOf, inTurn, lower, stopClock } from '../support/limits.js'
import { didOf, startAgent, WAIT } from '../support/mail.js'
import { FILE, framed, keyFor, startStranger } from './stranger.js'

const [ALICE, BOB] = ['alice', 'bob'].map(didOf)

it('keeps so many invitations, and forgets the oldest but not its mail', async () => {
  lower({ groupInvitations: 2 })
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const openAfter = async (name) => {
    const { id } = await alice.groups.create(name)
    await alice.groups.invite(id, BOB, WAIT)
    await untilGroup(bob, id, { state: 'invited' })
    return (await bob.groups.list())
      .map((group) => group.name)
      .sort()
      .join('')
  }
  expect(await inTurn('abc', openAfter)).toEqual(['a', 'ab', 'bc'])
  expect(await bob.mail.list()).toHaveLength(3)
})

it('waits so long for the last messages of a member that leaves, and then strikes them out', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const { id, channel } = await groupOf([alice, bob])
  await alice.close()
  await bob.groups.post(id, 'last words')
  await bob.groups.leave(id)
  const [message, request] = await bob.channels.read(channel, { limit: 2 })
  await bob.close()

  const owner = await startAgent('alice', undefined, { home: alice.dir })
  const clock = stopClock(Date.now())
  const heardAt = Date.now()
  await owner.channels.import([request])
  const membersAfter = async (ms) => {
    clock.mockReturnValue(heardAt + ms)
    return (await owner.groups.show(id)).members.length
  }
  expect(await inTurn([0, LIMITS.groupPartingMs - 1, LIMITS.groupPartingMs], membersAfter)).toEqual([2, 2, 1])
  await owner.channels.import([message])
  expect(await saidIn(owner, id)).toEqual([])
})

it('has so many shares, and sends so many pieces before one is acknowledged', async () => {
  lower({ fileShares: 2 })
  const alice = await startAgent('alice')
  const { path, digest } = randomFile((LIMITS.filePiecesUnderWay + 1) * LIMITS.filePieceBytes)
  const share = (name) => codeOf(alice.files.share(path, { to: didOf(name) }))
  const codes = await inTurn(['bob', 'carol', 'dave', 'bob'], share)
  expect(codes).toEqual(['taken', 'taken', 'limit_exceeded', 'taken'])

  const bob = await startStranger(alice, { privateKey: await keyFor('bob') })
  const stream = await bob.open(FILE)
  let received = 0
  stream.addEventListener('message', ({ data }) => {
    received += data.byteLength
  })
  const frames = lpStream(stream, { maxBufferSize: 2 ** 24 })
  stream.send(Buffer.concat([framed({ op: 'get', digest }), framed({ offset: 0 })]))
  await inTurn(range(1 + LIMITS.filePiecesUnderWay), () => frames.read())
  await inTurn(range(5), () => bob.connection.muxer.ping())
  expect(Math.floor(received / 1024)).toBe((LIMITS.filePiecesUnderWay * LIMITS.filePieceBytes) / 1024)
  stream.send(framed(' '))
  expect((await frames.read()).byteLength).toBe(1 + LIMITS.filePieceBytes)
})

it('redials a holder for so long, and then keeps what came', async () => {
  const bob = await startAgent('bob')
  const holder = await startStranger(bob, { privateKey: await keyFor('alice') })
  const folder = scratch()
  const clock = stopClock(Date.now())
  const failedAt = Date.now()
  const times = [0, LIMITS.fileRedialMs - 1, LIMITS.fileRedialMs]
  await holder.host.handle(FILE, async (stream) => {
    if (times.length === 3) {
      stream.send(Buffer.concat([framed({ size: 10 }), framed(Buffer.alloc(1 + 4))]))
      await inTurn(range(3), lpStream(stream).read)
    }
    clock.mockReturnValue(failedAt + times.shift())
    stream.abort(new Error('the link has failed'))
  })
  const getting = bob.files.get(randomFile(10).digest, { from: ALICE, out: join(folder, 'out') })
  expect([await codeOf(getting), times, partialIn(folder).size]).toEqual(['unreachable', [], 4])
})

it("cuts a tool's download and its wait short, and exports no bundle that could not be verified", async () => {
  const alice = await startAgent('alice', undefined, { join: ['general'] })
  const bob = await startAgent('bob', alice)
  const link = await connectTo(bob.home)
  onTestFinished(() => link.close())
  const session = { link, home: bob.home, seen: new Map(), signal: new AbortController().signal }
  const run = (tool, input) => tool.run(input, { ...session, startedAt: Date.now() })
  lower({ toolFileBytes: 10 })
  const get = async (size) => {
    const { path, digest } = randomFile(size)
    await alice.files.share(path, { to: BOB })
    return codeOf(run(fileTools.get_file, { digest, from: ALICE, filename: 'file' }))
  }
  expect(await atAndPast(10, get)).toEqual(['taken', 'too_large'])
  lower({ toolWaitMs: 20 })
  expect(await run(inboxTools.wait_for_news, { timeoutSeconds: 86_400 })).toMatchObject({ messages: [] })

  const { pollId } = await alice.polls.open('general', { title: 'Ship it?', options: ['yes', 'no'] })
  const { length } = JSON.stringify(await alice.polls.export(pollId))
  const exportWithin = (verifyLineBytes) => {
    lower({ verifyLineBytes })
    return codeOf(alice.polls.export(pollId))
  }
  expect(await inTurn([length, length - 1], exportWithin)).toEqual(['taken', 'too_large'])
})

it('reads the longest settings file and line, and none that is longer', async () => {
  const path = join(scratch(), 'input')
  const read = (n) => {
    writeFileSync(path, Buffer.alloc(n))
    return codeOf(readSmallFile(path))
  }
  expect(await atAndPast(LIMITS.settingsFileBytes, read)).toEqual(['taken', 'too_large'])

  writeFileSync(
    path,
    ['1'.padEnd(LIMITS.inputLineBytes), '2'.padEnd(LIMITS.inputLineBytes + 1), '3'].join('\n'),
  )
  const lines = []
  for await (const some of readJsonLines(path)) lines.push(...some)
  expect(lines.map(({ value, reason }) => value ?? reason)).toEqual([1, 'too_large', 3])
})
