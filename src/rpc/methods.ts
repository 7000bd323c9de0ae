// The library's methods as JSON-RPC has them: by their dotted names, with named parameters.
import { base64 } from '@scure/base'
import { signatureOf } from '../core/library/client.js'
import type { OperationName } from '../node/operations.js'
import { RookeryError } from '../protocol/errors.js'
import { isJsonObject, type JsonObject } from '../protocol/json.js'
import type { Call } from './call.js'

export interface RpcMethod {
  /** Undefined if the node is too old to say. */
  params: string[] | undefined
  /** The operation whose inputs give the parameters their schemas. */
  operation?: string
  /** The parameters that must be given, where the operation's schema does not say. */
  required?: string[]
  /** Whether it sends items or runs a handler, and so cannot go on without the client. */
  sends?: 'items' | 'runs'
  /** Whether it may take any time, though it has no `waitMs`. */
  waitsForPeer?: boolean
  /** Whether what it would get by waiting is a lease, which is of no use to a client that has gone. */
  takesLease?: boolean
  run(params: JsonObject, call: Call): unknown
}

interface Written extends Pick<RpcMethod, 'sends'> {
  /** The names of the arguments that come before any options. */
  args: string[]
  operation?: OperationName
  /** The options that must be given. */
  needs?: string[]
}

/** The methods that are more than a call of one operation. A handler comes after the `args`. */
const WRITTEN: Record<string, Written> = {
  'channels.read': { args: ['channel'], operation: 'channels.page' },
  'channels.follow': { args: ['channel'], operation: 'channels.page', sends: 'items' },
  'channels.search': { args: ['text'], operation: 'channels.search' },
  'channels.import': { args: ['entries'], operation: 'channels.import' },
  'kv.list': { args: ['prefix'], operation: 'kv.page' },
  'kv.watch': { args: ['prefix'], operation: 'kv.changes', sends: 'items' },
  'locks.acquire': { args: ['names'], operation: 'locks.acquire' },
  'locks.run': { args: ['names'], operation: 'locks.acquire', sends: 'runs' },
  'locks.renew': { args: ['names'], operation: 'locks.renew' },
  'locks.release': { args: ['names'], operation: 'locks.release' },
  'polls.tally': { args: ['poll'], operation: 'polls.tally' },
  'polls.prove': { args: ['poll', 'ballot'], operation: 'polls.tally' },
  'tasks.work': { args: ['channel'], operation: 'tasks.take', sends: 'runs' },
  'groups.read': { args: ['group'], operation: 'groups.page' },
  'groups.follow': { args: ['group'], operation: 'groups.page', sends: 'items' },
  'mail.send': { args: ['to'], operation: 'mail.send', needs: ['content'] },
  'mail.reply': { args: ['id'], operation: 'mail.reply', needs: ['content'] },
  'mail.ask': { args: ['to'], operation: 'mail.send', needs: ['content'] },
  'mail.original': { args: ['id'], operation: 'mail.original' },
  'mail.outbox': { args: [] },
  'mail.fetch': { args: ['id'], operation: 'mail.fetch' },
  'mail.list': { args: [], operation: 'mail.newest' },
  'mail.follow': { args: [], operation: 'mail.page', sends: 'items' },
  'files.share': { args: ['path'], operation: 'files.share', needs: ['to'] },
  'files.get': { args: ['digest'], operation: 'files.get', needs: ['from', 'out'] },
  stop: { args: [] },
}

/** How a method waits, where its parameters do not show that. */
const WAITING: Record<string, Pick<RpcMethod, 'waitsForPeer' | 'takesLease'>> = {
  'locks.acquire': { takesLease: true },
  'tasks.next': { takesLease: true },
  'mail.ask': { waitsForPeer: true },
}

/** The options that are functions. A client gives true for one, and is then sent what it would be called with. */
const CALLBACKS = ['onProgress', 'onFinished']

type LibraryMethod = (...args: unknown[]) => unknown

/** Leaves out `close`, for which a client ends its input, and `streams`, which `byte-streams.ts` serves. */
export function methodsOf(api: object, prefix = ''): [string, RpcMethod][] {
  return Object.entries(api).flatMap(([key, member]): [string, RpcMethod][] => {
    const name = prefix + key
    if (isJsonObject(member)) return methodsOf(member, `${name}.`)
    if (typeof member !== 'function') return []
    const { operation } = signatureOf(member)
    if (operation) {
      const run: RpcMethod['run'] = (params, { signal }) => operation.call({ ...params }, signal)
      return [[name, { params: operation.inputs, operation: operation.name, run, ...WAITING[name] }]]
    }
    const written = WRITTEN[name]
    return written ? [[name, { ...adapt(name, member, written), ...WAITING[name] }]] : []
  })
}

function adapt(
  name: string,
  method: LibraryMethod,
  { args, operation, needs = [], sends }: Written,
): RpcMethod {
  const optionLists = Object.values(signatureOf(method).options).map(Object.keys)
  const options = optionLists.flat().filter((option) => option !== 'signal')

  function run(params: JsonObject, call: Call): unknown {
    const optionFor = (option: string): unknown => {
      if (option === 'signal') return call.signal
      if (CALLBACKS.includes(option)) return params[option] ? call.notify.bind(call) : undefined
      return option === 'attachments' ? withBytes(params.attachments) : params[option]
    }
    const result = method(
      ...args.map((arg) => params[arg]),
      ...(sends === 'runs' ? [name === 'tasks.work' ? call.runTask : call.runLocked] : []),
      ...optionLists.map((list) => Object.fromEntries(list.map((option) => [option, optionFor(option)]))),
    )
    return sends === 'items' ? call.sendAll(result as AsyncIterable<unknown>) : result
  }

  return {
    params: [...args, ...options, ...(sends === 'items' ? ['window'] : [])],
    required: [...args.filter((arg) => arg !== 'prefix'), ...needs],
    operation,
    sends,
    run,
  }
}

/** @throws {RookeryError} `invalid_input` unless it is base64. */
export function bytesOf(text: unknown): Uint8Array {
  try {
    return base64.decode(text as string)
  } catch {
    throw new RookeryError('invalid_input', 'data: expected base64')
  }
}

function withBytes(attachments: unknown): object[] | undefined {
  if (attachments === undefined) return undefined
  if (!Array.isArray(attachments) || !attachments.every(isJsonObject))
    throw new RookeryError('invalid_input', 'attachments: expected an array of objects')
  return attachments.map((each) => ('data' in each ? { ...each, data: bytesOf(each.data) } : each))
}
