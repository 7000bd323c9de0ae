import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { inBrowser, newPage } from '../support/browser.js'
import { cliOn } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { startDevnet, startNode } from '../support/nodes.js'

it('keeps a partition while nodes on both sides are restarted, in any way, and forgets it once healed', async () => {
  const network = await startDevnet({ size: 2, join: ['general'] })
  const [left, right] = ['node-0', 'node-1'].map((name) => join(network.dir, name))
  await network.partition([0])
  await network.node(0).channels.post('general', { message: 'from the left' })
  await network.stop(0)
  await network.stop(1)

  const first = await startNode({ home: left })
  const cli = cliOn(right)
  await cli.up()
  expect((await cli('doctor')).stdout).toContain('is across a partition')
  await expect(first.peers.connect((await cli.json('status')).value.addresses[0])).rejects.toThrow()
  await first.close()
  expect((await (await network.restart(0)).status()).peers).toBe(0)
  expect((await cli.json('read', 'general')).out).toEqual([])

  await cli('down')
  await network.heal()
  await network.restart(1)
  await network.converged('general')
  expect(await network.node(1).channels.read('general')).toHaveLength(1)
})

it('starts a new devnet whole, on homes that were partitioned', async () => {
  const dir = scratch()
  const earlier = await startDevnet({ size: 2, dir })
  await earlier.partition([0])
  await earlier.close()
  expect((await (await startDevnet({ size: 2, dir })).node(0).status()).peers).toBe(1)
})

it('reads the partition in a home as an editor may save it, and names a damaged one', async () => {
  const network = await startDevnet({ size: 2 })
  await network.partition([0])
  const path = join(network.dir, 'node-1', 'partition.json')
  writeFileSync(path, `\ufeff${readFileSync(path, 'utf8').trim()}\r\n\r\n`)
  await network.restart(1)
  writeFileSync(path, '{')
  await expect(network.restart(1)).rejects.toThrow(`${path} is damaged`)
})

inBrowser('shows a paused node as not answering to every reader, and tells it of a partition', async () => {
  const network = await startDevnet({ size: 3, join: ['general'], processes: true })
  const { pid } = await network.node(0).status()
  const devnet = (...args) => cliOn().json('devnet', '--dir', network.dir, ...args)
  const refusesOthers = async () => (await cliOn(join(network.dir, 'node-0'))('doctor')).stdout
  process.kill(pid, 'SIGSTOP')
  onTestFinished(() => network.kill(0))

  const [status, words, opened, again] = await Promise.all([
    devnet('partition', '0'),
    cliOn()('devnet', '--dir', network.dir, 'status'),
    cliOn().json('console', '--dir', network.dir),
    devnet('up', '3'),
    expect(network.converged('general', { timeoutMs: 1 })).rejects.toThrow('node 0 is not answering'),
  ])
  expect(status.value.nodes).toMatchObject([
    { running: true, answering: false },
    { running: true, answering: true },
    { running: true, answering: true },
  ])
  expect(words.stdout).toMatch(/node-0 +not answering/)
  expect(again.error.code).toBe('already_running')
  await network.converged('general', { nodes: [1, 2] })

  const page = await newPage(`${opened.value.url}devnet`)
  await page.locator('#node-0').getByText('not answering').waitFor()
  await network.node(1).channels.post('general', { message: 'while it is paused' })
  await page.locator('li', { hasText: 'node-2' }).getByText('#general 1').waitFor()
  process.kill(pid, 'SIGCONT')
  await page.locator('#node-0').getByText('0 peers').waitFor()
  expect(await refusesOthers()).toContain('is across a partition')

  process.kill(pid, 'SIGSTOP')
  expect((await devnet('down')).error).toMatchObject({
    code: 'unreachable',
    message: expect.stringContaining(`kill -CONT ${pid}`),
  })
  process.kill(pid, 'SIGCONT')
  await expect.poll(async () => (await devnet('status')).value.nodes.some((node) => node.running)).toBe(false)
})
