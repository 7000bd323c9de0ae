import { createHash, randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { revoke } from '../../src/protocol/alf/revocation.js'
import { signerOf } from '../../src/protocol/alf/signature.js'
import {
  follow,
  inBrowser,
  MARKUP,
  newPage,
  slowly,
  submit,
  submitRepeatedly,
  yesTo,
} from '../support/browser.js'
import { keyOf } from '../support/fixtures.js'
import { serve } from '../support/http.js'
import { deliver, didOf, startAgent } from '../support/mail.js'

const NO_SCRIPT = { javaScriptEnabled: false }
const SCRIPT = '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"><script>alert(1)</script></svg>'
const HOSTILE_NAMES = {
  'page.html': 'page.html',
  'picture.svg': 'picture.svg',
  'a"; filename="b.html': 'a_; filename=_b.html',
  'a\r\nSet-Cookie: b=c': 'a__Set-Cookie_ b=c',
  '../../identity.json': 'identity.json',
  '..\\..\\win.ini': 'win.ini',
  'report\u202efdp.exe': 'report_fdp.exe',
  "it's (100%) größer.txt": "it's (100%) größer.txt",
  [`${'n'.repeat(5000)}.txt`]: expect.stringMatching(/^n{1,250}\.txt$/),
  [MARKUP]: 'script_',
}
const button = (page, name) => page.getByRole('button', { name, exact: true })
const sha256 = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`

async function startPair() {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice, { mail: { handle: 'bob' } })
  return { alice, bob, send: (draft) => deliver(bob, didOf('alice'), draft), ...(await alice.openConsole()) }
}

inBrowser('acts once for each form of mail, and shows sent mail in its thread', async () => {
  const { alice, bob, send, url } = await startPair()
  await send({ subject: 'Lunch', content: 'At **noon**?' })
  await send({ subject: 'Dinner', content: { at: 7 } })
  const page = await newPage(`${await slowly(url)}mailbox`, NO_SCRIPT)
  await follow(page.getByRole('link', { name: 'Lunch' }))
  expect(await page.locator('article strong').innerText()).toBe('noon')
  expect(await alice.mail.count({ unread: true })).toBe(2)
  await page.getByLabel('Answer the marked mail').fill('Yes, *gladly*.')
  await submitRepeatedly(page, button(page, 'Reply'))
  expect(await alice.mail.outbox()).toHaveLength(1)
  expect(await page.locator('article .prose').allInnerTexts()).toEqual(['At noon?', 'Yes, gladly.'])
  await expect.poll(() => bob.mail.list()).toMatchObject([{ subject: 'Re: Lunch' }])
  await submitRepeatedly(page, await yesTo(page, 'Delete'))
  expect(await page.getByText('There is no sent mail.').count()).toBe(1)
  expect(await alice.mail.count()).toBe(2)

  await follow(page.getByRole('link', { name: 'Dinner' }))
  await submitRepeatedly(page, button(page, 'Mark as read'))
  expect(await alice.mail.count({ unread: true })).toBe(0)
  await follow(page.getByRole('link', { name: 'Dinner' }))
  await submitRepeatedly(page, await yesTo(page, 'Delete'))
  expect(await alice.mail.list()).toMatchObject([{ subject: 'Lunch' }])

  await page.getByText('New mail', { exact: true }).click()
  await page.getByLabel('To', { exact: true }).fill('bob')
  await page.getByLabel('Subject').fill(MARKUP)
  await page.getByLabel('Message').fill(MARKUP)
  await submitRepeatedly(page, button(page, 'Send'))
  expect(await alice.mail.outbox()).toHaveLength(2)
  await follow(page.getByRole('link', { name: MARKUP }))
  expect(await page.locator('article .prose').innerText()).toBe(MARKUP)
  expect(await page.locator('main img, main script').count()).toBe(0)
})

inBrowser('holds the mailbox still, and says that there is new mail', async () => {
  const { send, url } = await startPair()
  const page = await newPage(`${url}mailbox`)
  await send({ subject: 'First', content: 'one' })
  await page.getByRole('link', { name: 'First' }).waitFor()
  await send('With no subject')
  const more = page.getByRole('link', { name: 'Show new mail' })
  await more.waitFor()
  expect(await page.locator('.rows > li').count()).toBe(1)
  await follow(more)
  await page.getByRole('link', { name: 'With no subject' }).waitFor()
})

inBrowser('saves files with hostile names, and runs none of them', async () => {
  const { send, url } = await startPair()
  const attachments = Object.keys(HOSTILE_NAMES).map((filename) => ({
    filename,
    contentType: 'text/html',
    data: Buffer.from(SCRIPT),
  }))
  await send({ content: 'files', attachments })
  const page = await newPage(`${url}mail?cursor=1`, { viewport: { width: 375, height: 700 } })
  const names = await page.locator('.attachments b').allInnerTexts()
  expect(names).toEqual(
    expect.arrayContaining(['report\\u202efdp.exe', 'a\\u000d\\u000aSet-Cookie: b=c', MARKUP]),
  )
  expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true)

  for (const [index, expected] of Object.values(HOSTILE_NAMES).entries()) {
    const response = await fetch(`${url}attachment?cursor=1&index=${index}`)
    const [, name] = /^attachment; filename\*=UTF-8''([\w%.!~-]+)$/.exec(
      response.headers.get('content-disposition'),
    )
    expect([decodeURIComponent(name), await response.text()]).toEqual([expected, SCRIPT])
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'application/octet-stream',
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-store',
    })
  }
  // Without the link's `download`, only the headers keep the file from being shown.
  const saving = page.waitForEvent('download')
  await expect(page.goto(`${url}attachment?cursor=1&index=1`)).rejects.toThrow('Download is starting')
  expect((await saving).suggestedFilename()).toBe('picture.svg')
  expect(page.strays).toEqual([])
})

inBrowser('fetches a large file from its sender once, and downloads it', async () => {
  const { alice, send, url } = await startPair()
  const data = randomBytes(20_000_000)
  await send({ content: 'large', attachments: [{ filename: 'weights.bin', data }] })
  const plain = await newPage(`${await slowly(url)}mail?cursor=1`, NO_SCRIPT)
  const page = await newPage(`${url}mail?cursor=1`)
  await page.getByText('It is still with its sender').waitFor()
  await submitRepeatedly(plain, button(plain, 'Fetch'))
  const saving = page.waitForEvent('download')
  await page.getByRole('link', { name: 'Download' }).click()
  const saved = await saving
  expect([saved.suggestedFilename(), sha256(readFileSync(await saved.path()))]).toEqual([
    'weights.bin',
    sha256(data),
  ])
  expect(await alice.mail.list()).toMatchObject([{ unread: true, attachments: [{ state: 'imported' }] }])
})

inBrowser('says why a file was not fetched, and asks no private address for it', async () => {
  const { send, url } = await startPair()
  const asked = []
  const address = await serve((request, response) => response.end(String(asked.push(request.url))))
  await send({ content: 'link', attachments: [{ filename: 'a.txt', url: address, digest: sha256('1') }] })
  const page = await newPage(`${url}mail?cursor=1`)
  await submit(button(page, 'Fetch'))
  await page.getByText('is not a public address').waitFor()
  await button(page, 'Try again').waitFor()
  expect(asked).toEqual([])
})

it("serves only a mail's own files, and none once it is deleted", async () => {
  const { alice, send, url } = await startPair()
  await send({ content: 'file', attachments: [{ filename: 'a.txt', data: Buffer.from('a') }] })
  const statusOf = async (query) => (await fetch(`${url}attachment?${query}`)).status
  const queries = ['cursor=1&index=0', 'cursor=1&index=1', 'cursor=2', 'index=0', 'cursor=1&index=../a.txt']
  expect(await Promise.all(queries.map(statusOf))).toEqual([200, 404, 404, 404, 400])
  await alice.mail.delete('#1')
  expect(await statusOf(queries[0])).toBe(404)
})

it('tells of a revocation in words', async () => {
  const { alice, bob, url } = await startPair()
  const signer = signerOf(keyOf('owner'))
  const revoked = { issuer: signer.did, subject: didOf('alice'), signature: 'ed25519:AAAA' }
  await bob.mail.attestations.revoke(await revoke(signer, revoked))
  await expect.poll(() => alice.mail.count()).toBe(1)
  const page = await (await fetch(`${url}mail?cursor=1`)).text()
  expect(page).toContain('has revoked an attestation that it gave to')
  expect(page).not.toContain(revoked.signature)
})
