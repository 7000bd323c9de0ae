// A client of `rookery rpc`, which keeps every line that it is sent.
import { createInterface } from 'node:readline'
import { expect } from 'vitest'
import { cliOn } from './cli.js'

export function rpcOn(home, ...flags) {
  const child = cliOn(home).launch('rpc', ...flags)
  const [messages, answered] = [[], new Map()]
  let lastId = 0
  createInterface({ input: child.stdout }).on('line', (line) => {
    const message = JSON.parse(line)
    messages.push(message)
    if (!message.method) answered.get(message.id)?.(message)
  })
  const write = (line) => child.stdin.write(`${line}\n`)
  const send = (message) => write(JSON.stringify({ jsonrpc: '2.0', ...message }))
  const answerTo = (id) => new Promise((resolve) => answered.set(id, resolve))
  const sent = (method, id) => messages.filter((each) => each.method === method && each.params.call === id)

  function begin(method, params) {
    const id = ++lastId
    send({ id, method, params })
    return Object.assign(answerTo(id), {
      id,
      items: () => sent('rpc.item', id).map(({ params }) => params.item),
      notices: () => sent('rpc.notice', id).map(({ params }) => params.notice),
      runs: () => sent('rpc.run', id),
      cancel: () => send({ method: 'rpc.cancel', params: { call: id } }),
    })
  }

  async function call(method, params) {
    const { result, error } = await begin(method, params)
    expect(error).toBeUndefined()
    return result
  }

  return { child, messages, write, send, answerTo, begin, call }
}
