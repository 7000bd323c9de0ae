// The OpenRPC document. The methods come from the library, and the schemas of their parameters from the table of operations.
import { z } from 'zod'
import { nodeOver } from '../control/library.js'
import type { Link } from '../control/link.js'
import { cursor, id } from '../core/inputs.js'
import { inputNames, inputSchemaOf } from '../node/operations.js'
import { VERSION } from '../node/version.js'
import { LIMITS } from '../protocol/limits.js'
import { streamMethods } from './byte-streams.js'
import { methodsOf, type RpcMethod } from './methods.js'

const count = z.int().min(1)
const oneOrMore = z.union([z.string(), z.array(z.string())])
const callId = z.union([z.string(), z.number()])

/** The parameters that no operation has, or that the library takes more freely, by `method parameter` or by `parameter`. */
const OWN_PARAMS: Record<string, z.ZodType> = {
  window: count,
  stream: count,
  data: z.base64(),
  onProgress: z.boolean(),
  onFinished: z.boolean(),
  ballot: id,
  names: oneOrMore,
  concurrency: count.max(LIMITS.workerConcurrency),
  'channels.import entries': z.array(z.unknown()),
  'channels.read limit': cursor,
  'groups.read limit': cursor,
  'mail.list limit': cursor,
  'files.share to': oneOrMore,
}
/** The library fills these in, whatever the operation's schema says. */
const SUPPLIED = ['owner', 'ttlMs']

const SENDS = {
  items: 'Sends rpc.item for each item, until it ends or is cancelled.',
  runs: 'Sends the request rpc.run where the library would call a function.',
}

const CONTROLS: Record<string, [summary: string, params: z.ZodRawShape]> = {
  'rpc.cancel': ['Cancels the call with this id, which is still answered.', { call: callId }],
  'rpc.ack': ['Lets a call that has a window send this many more items.', { call: callId, count }],
  'rpc.progress': [
    'Reports the progress of the task that rpc.run gave under this id.',
    { run: count, progress: z.unknown() },
  ],
}

export async function openRpcDocument(): Promise<object> {
  const node = await nodeOver(linkToNoNode())
  const methods = [...methodsOf(node), ...streamMethods(node.streams)]
  return {
    openrpc: '1.3.2',
    info: {
      title: 'Rookery',
      version: VERSION,
      description:
        'Each method does what the library method of its name does. See docs/rpc.md and docs/library.md.',
    },
    methods: [
      ...methods.map(([name, method]) =>
        described(name, method.sends && SENDS[method.sends], paramsOf(name, method)),
      ),
      ...Object.entries(CONTROLS).map(([name, [summary, params]]) =>
        described(
          name,
          summary,
          Object.entries(params).map(([param, schema]) => parameter(param, schema, true)),
        ),
      ),
    ],
  }
}

/** It answers only what the library asks in order to build its methods. */
function linkToNoNode(): Link {
  const call = async (name: string): Promise<object> => (name === 'operations' ? inputNames() : {})
  return { call, attach: call } as unknown as Link
}

interface Parameter {
  name: string
  required: boolean
  schema: object
}

function described(name: string, summary: string | undefined, params: Parameter[]): object {
  return {
    name,
    summary,
    paramStructure: 'by-name',
    // OpenRPC wants the required ones first.
    params: params.toSorted((a, b) => Number(b.required) - Number(a.required)),
    result: { name: 'result', schema: {} },
  }
}

function paramsOf(method: string, { params = [], operation, required }: RpcMethod): Parameter[] {
  const inputs = operation ? inputSchemaOf(operation).shape : {}
  return params.map((name) => {
    const schema = OWN_PARAMS[`${method} ${name}`] ?? OWN_PARAMS[name] ?? inputs[name]
    const isNeeded = name in inputs && !inputs[name]._zod.optin && !SUPPLIED.includes(name)
    return parameter(name, schema, required?.includes(name) ?? isNeeded)
  })
}

function parameter(name: string, given: z.core.$ZodType, required: boolean): Parameter {
  const {
    $schema,
    default: byDefault,
    ...schema
  } = z.toJSONSchema(given, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
  })
  return { name, required, schema: SUPPLIED.includes(name) ? schema : { ...schema, default: byDefault } }
}
