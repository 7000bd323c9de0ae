// Attachments, inline and by URL.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { dirname } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { expect, it, onTestFinished } from 'vitest'
import { LIMITS } from '../../../src/protocol/limits.js'
import { digestOf } from '../../support/files.js'
import { serve } from '../../support/http.js'
import { atAndPast, codeOf, lower } from '../../support/limits.js'
import { deliver, didOf, startAgent } from '../../support/mail.js'
import { startDevnet } from '../../support/nodes.js'

const BOB = didOf('bob')

it('carries 10 MB intact, while both nodes answer status', async () => {
  const { nodes } = await startDevnet({ size: 2, processes: true })
  const data = randomBytes(10_000_000)
  const { id } = await nodes[0].mail.send(nodes[1].identity.did, {
    content: 'big',
    attachments: [{ filename: 'big.bin', data }],
  })
  let answers = 0
  while ((await nodes[0].mail.sent(id)).state === 'queued') {
    await Promise.all(nodes.map((node) => node.status()))
    answers++
  }
  expect(answers).toBeGreaterThan(3)
  const [{ attachments }] = await nodes[1].mail.list()
  expect(digestOf(readFileSync(attachments[0].path))).toBe(digestOf(data))
})

it('fetches a reference only on request, and keeps only what matches its digest', async () => {
  const asked = []
  const server = createServer(({ url }, response) => {
    asked.push(url)
    const location = { '/moved': '/file', '/loop': '/loop' }[url]
    response.writeHead(location ? 302 : 200, location && { location }).end('contents')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close())
  const link = (filename, text, size) => {
    return {
      filename,
      size,
      url: `http://127.0.0.1:${server.address().port}/${filename}`,
      digest: digestOf(text),
    }
  }
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const attachments = [
    link('moved', 'contents'),
    link('wrong', 'other'),
    link('long', 'contents', 3),
    link('loop', ''),
  ]
  const { id } = await deliver(alice, BOB, { content: 'links', attachments })
  await expect(bob.mail.fetch(id)).rejects.toThrow(/not a public address/)
  expect(asked).toEqual([])

  const fetch = (filename) => bob.mail.fetch(id, { filename, allowPrivate: true })
  await expect(fetch('wrong')).rejects.toMatchObject({ code: 'digest_mismatch' })
  await expect(fetch('long')).rejects.toThrow(/more than 3 bytes/)
  await expect(fetch('loop')).rejects.toThrow(/redirects/)
  const [{ path }] = (await fetch('moved')).attachments
  expect(readFileSync(path, 'utf8')).toBe('contents')
  expect(readdirSync(dirname(path))).toEqual(['moved'])
})

it('fetches an attachment within its limits of size, redirects and time', async () => {
  setFlagsFromString('--expose-gc')
  const origin = await serve(({ url }, response) => {
    const [, kind, n] = url.split('-')
    // A deadline must outlive a collection.
    if (kind === 'stall') response.write('x', () => runInNewContext('gc')())
    else if (kind === 'hops' && n > 0) response.writeHead(302, { location: `/a-hops-${n - 1}` }).end()
    else response.end('x'.repeat(n))
  })
  const hops = LIMITS.fetchRedirects
  const sizes = { 'size-9': 9, 'size-10': 10, [`hops-${hops}`]: 0, [`hops-${hops + 1}`]: 0, stall: 1 }
  const attachments = Object.entries(sizes).map(([filename, size]) => {
    return { filename, url: `${origin}/a-${filename}`, digest: digestOf('x'.repeat(size)) }
  })
  const bob = await startAgent('bob')
  const { id } = await deliver(await startAgent('alice', bob), BOB, { content: 'links', attachments })
  const fetch = (filename) => codeOf(bob.mail.fetch(id, { filename, allowPrivate: true }))
  lower({ fetchedBytes: 9 })
  expect(await atAndPast(9, (n) => fetch(`size-${n}`))).toEqual(['taken', 'fetch_failed'])
  expect(await atAndPast(hops, (n) => fetch(`hops-${n}`))).toEqual(['taken', 'fetch_failed'])
  lower({ fetchMs: 300 })
  expect(await fetch('stall')).toBe('fetch_failed')
})
