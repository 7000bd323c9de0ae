import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join, relative } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { isPublic } from '../../../src/core/http/outbound.js'
import { verifyMessage } from '../../../src/protocol/alf/verify-message.js'
import { digestOf } from '../../support/files.js'
import { keyOf } from '../../support/fixtures.js'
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

it('keeps every file inside the attachments folder, and the original verifiable', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const filenames = ['../../x', '/etc/x', '..', '../../key.json']
  const attachments = filenames.map((filename) => ({ filename, data: Buffer.from(filename) }))
  const { id } = await deliver(alice, BOB, { content: 'files', attachments })

  const paths = (await bob.mail.show(id)).attachments.map(({ path }) => path)
  expect(paths.map((path) => readFileSync(path, 'utf8'))).toEqual(filenames)
  for (const path of paths) expect(relative(join(bob.dir, 'attachments'), dirname(path))).toMatch(/^\w+$/)
  const original = JSON.stringify(await bob.mail.original(id))
  expect(verifyMessage(original, keyOf('bob'), 'devnet')).toMatchObject({ valid: true })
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

it('tells public addresses from the others', () => {
  const others = ['127.0.0.1', '10.1.2.3', '169.254.1.1', '::1', '::ffff:192.168.0.1', 'fe80::1', 'fd00::1']
  expect([...others, '203.0.114.1', '2a00::1'].filter(isPublic)).toEqual(['203.0.114.1', '2a00::1'])
})
