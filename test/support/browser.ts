// Chromium, for the tests of pages. Without it they are skipped, unless ROOKERY_CHROMIUM demands it.
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { delimiter, join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { chromium } from 'playwright-core'
import { afterAll, it, onTestFinished } from 'vitest'

const executablePath =
  process.env.ROOKERY_CHROMIUM ??
  process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync)
const FLAGS = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-quic',
  '--disable-sync',
]

export const MARKUP = `"'></title></textarea><img src=x onerror=alert(1)><script>alert(1)</script>`
export const inBrowser = it.skipIf(!executablePath)

let launching: ReturnType<typeof chromium.launch> | undefined
afterAll(async () => (await launching)?.close())

/** Its `strays` are the dialogs, script errors and requests to other origins that it has seen. */
export async function newPage(url, options = {}) {
  launching ??= chromium.launch({ executablePath, args: FLAGS })
  const page = await (await launching).newPage(options)
  const strays = []
  page.setDefaultTimeout(90_000)
  page.on('dialog', (dialog) => strays.push(dialog.message()))
  page.on('pageerror', (error) => strays.push(error.message))
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || strays.push(request.url()))
  onTestFinished(() => page.close())
  await page.goto(url)
  return Object.assign(page, { strays })
}

/** A page has run its script once it has loaded. Until then, its own `load` could also be taken for the next page's. */
async function untilReady(control) {
  await control.click({ trial: true })
  await control.page().waitForLoadState()
}

/** Clicks a link, and resolves once the next page has loaded. */
export async function follow(link) {
  await untilReady(link)
  await Promise.all([link.page().waitForEvent('load'), link.click()])
}

/**
 * Clicks a form's button, and resolves once the page has dealt with the answer. The form's effect is no sign of that, since
 * a node or a live update can show it first. For a form that is to be refused, click and wait for the reason.
 */
export async function submit(button) {
  await untilReady(button)
  const page = button.page()
  const isComposer = await button.evaluate(({ form }) => form.matches('#footer form:has(textarea)'))
  const loading = page.waitForEvent('load')
  // A conversation may show its next page in place, and then gives the focus back to its box.
  const refocusing = () => (isComposer ? page.locator('#footer textarea:focus').waitFor() : loading)
  await Promise.race([loading, button.click().then(refocusing)])
  await page.waitForLoadState()
}

/** The proxies of `slowly` pass on no answer while this is pending. */
let holdingAnswers: Promise<unknown> | undefined

/** Gives the same address by way of a loopback proxy, which holds all bytes for 50 ms in each direction. */
export async function slowly(url) {
  const address = new URL(url)
  const [port, sockets] = [Number(address.port), new Set()]
  const server = createServer((near) => {
    const far = connect(port, '127.0.0.1')
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from)
      const later = (act) =>
        delay(50)
          .then(() => to === near && holdingAnswers)
          .then(act)
      from.on('error', () => {}).on('data', (chunk) => later(() => to.write(chunk)))
      from.on('close', () => later(() => to.end()))
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy()
    server.close()
  })
  address.port = server.address().port
  return address.href
}

/**
 * Submits a button's form again and again: by two clicks 110 ms apart, and then once more with the very same request.
 * It resolves on the next page. `page` should have no scripts, so that only the server can keep the form from acting twice.
 * It should be served `slowly`, so that the second click cannot land on the next page.
 */
export async function submitRepeatedly(page, button) {
  await untilReady(button)
  const { x, y, width, height } = await button.boundingBox()
  const sending = page.waitForRequest((request) => request.method() === 'POST')
  const arriving = page.waitForEvent('load')
  const click = () => page.mouse.click(x + width / 2, y + height / 2)
  const clicking = click()
    .then(() => delay(110))
    .then(click)
  holdingAnswers = Promise.allSettled([clicking])
  const [request] = await Promise.all([sending, arriving, clicking])
  const headers = { origin: new URL(request.url()).origin }
  const again = await fetch(request.url(), {
    method: 'POST',
    headers,
    body: request.postData(),
    redirect: 'manual',
  })
  if (again.status !== 303) throw new Error(`The repeated form got ${again.status}: ${await again.text()}`)
  if (await page.getByRole('heading', { name: 'That did not work' }).count())
    throw new Error(`The form was refused: ${await page.getByRole('alert').first().innerText()}`)
}

/** Opens the question behind a button that asks first, and gives the button that answers yes. */
export async function yesTo(within, label) {
  const details = within.locator('details.confirm', { hasText: label }).first()
  await details.locator('summary').click()
  return details.getByRole('button')
}
