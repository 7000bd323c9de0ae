import { once } from 'node:events'
import { existsSync, readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { buffer, text } from 'node:stream/consumers'
import { expect, it } from 'vitest'
import { COMMAND, cliOn, run } from '../support/cli.js'
import { digestAt, digestOf, MiB, partialIn, randomFile, UNDER_WAY } from '../support/files.js'
import { scratch } from '../support/fixtures.js'
import { didOf, startAgent } from '../support/mail.js'
import { startProxy } from '../support/proxy.js'

const [ALICE, BOB] = [didOf('alice'), didOf('bob')]

async function pair() {
  const alice = await startAgent('alice')
  return [alice, await startAgent('bob', alice)].map(({ home }) => cliOn(home))
}

it('gets only the rest of a file after the receiver is killed halfway', async () => {
  const [alice, bob] = [cliOn(), cliOn()]
  const { value: sender } = await alice.up()
  const file = randomFile(64 * MiB)
  const proxy = await startProxy(sender.addresses[0], file.size / 2)
  const { value: receiver } = await bob.up('--peer', proxy.address)
  const share = [COMMAND, '--home', alice.home, '--json', 'file', 'share', 'data.bin', '--to', receiver.did]
  const { stdout } = await run(process.execPath, share, { cwd: dirname(file.path) })
  expect(JSON.parse(stdout)).toMatchObject({ digest: file.digest, size: file.size })

  const folder = scratch()
  const out = join(folder, 'out.bin')
  const get = () => bob.json('file', 'get', file.digest, '--from', sender.did, '--out', out)
  const first = get()
  await expect.poll(() => partialIn(folder)?.size).toBeGreaterThan(file.size / 2 - UNDER_WAY)
  process.kill(receiver.pid, 'SIGKILL')
  expect(await first).toMatchObject({ status: 1, error: { code: 'not_running' } })
  expect(existsSync(out)).toBe(false)

  const transferred = file.size - partialIn(folder).size
  proxy.cut()
  await bob.up()
  expect((await get()).value).toEqual({ digest: file.digest, size: file.size, path: out, transferred })
  expect(digestAt(out)).toBe(file.digest)
  expect(readdirSync(folder)).toEqual(['out.bin'])
})

it('shares standard input, gets to standard output, lists and withdraws', async () => {
  const [alice, bob] = await pair()
  const { digest } = (await alice.feed('piped', 'file', 'share', '-', '--to', BOB)).value
  expect(await bob('file', 'get', digest, '--from', ALICE, '--out', '-')).toEqual({
    stdout: 'piped',
    stderr: '',
    status: 0,
  })
  const bounded = await bob.json('file', 'get', digest, '--from', ALICE, '--out', '-', '--max-bytes', '4B')
  expect(bounded.error.code).toBe('too_large')
  expect((await alice.json('file', 'list')).out).toMatchObject([{ digest, to: BOB, size: 5 }])
  expect((await alice('file', 'unshare', digest)).stdout).toContain('Withdrew 1 share')
})

it('joins standard input and output, and fails when the other side is killed', async () => {
  const [alice, bob] = await pair()
  const { data, digest } = randomFile(6 * MiB)
  const both = () => [
    bob.launch('stream', 'listen', '--allow', ALICE),
    alice.launch('stream', 'open', BOB, '--wait', '90s'),
  ]

  const [listening, opening] = both()
  listening.stdin.end('hello')
  opening.stdin.end(data)
  const [up, down] = await Promise.all([buffer(listening.stdout), text(opening.stdout)])
  expect([digestOf(up), down]).toEqual([digest, 'hello'])
  expect([(await listening.closed)[0], (await opening.closed)[0]]).toEqual([0, 0])

  const [victim, survivor] = both()
  victim.stdin.write('half')
  await once(survivor.stdout, 'data')
  victim.kill('SIGKILL')
  expect(await text(survivor.stderr)).toContain('aborted the stream')
  expect((await survivor.closed)[0]).toBe(1)
})
