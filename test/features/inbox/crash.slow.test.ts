import { expect, it } from 'vitest'
import { cliOn } from '../../support/cli.js'
import { keyOf, range, signed } from '../../support/fixtures.js'
import { homeOf } from '../../support/mail.js'

const ALICE = keyOf('alice').identity
const fromEve = (payload) => signed(keyOf('eve'), { payload })

it('keeps items through kill -9 until they are acknowledged, and never gives a cursor twice', async () => {
  const cli = cliOn(await homeOf('alice'))
  const mentions = (from, count) =>
    range(count)
      .map((index) => JSON.stringify(fromEve([ALICE.agentId, from + index])))
      .join('\n')
  const read = async (...flags) =>
    (await cli.json('inbox', ...flags)).out.map(({ cursor, entry }) => [cursor, entry.envelope.payload[1]])
  const numbered = (from, count) => range(count).map((index) => [from + index, from + index])
  async function crash() {
    process.kill((await cli.json('status')).value.pid, 'SIGKILL')
    await expect.poll(async () => (await cli.up()).status).toBe(0)
  }

  await cli.up()
  await cli.feed(mentions(1, 450), 'import', '-')
  expect(await read('--limit', '2')).toEqual(numbered(1, 2))
  await cli.feed(mentions(451, 50), 'import', '-')
  await crash()
  expect(await read()).toEqual(numbered(1, 500))
  expect(await read('--ack', '498')).toEqual(numbered(499, 2))
  expect((await cli('inbox')).stdout).toContain(`rookery inbox --ack 500 --home ${cli.home}`)
  expect((await cli.json('inbox', '--ack', '501')).error.code).toBe('invalid_input')
  await read('--ack', '500')
  await crash()
  const waiting = read('--wait', '90s')
  await cli.feed(mentions(501, 1), 'import', '-')
  expect(await waiting).toEqual(numbered(501, 1))
})
