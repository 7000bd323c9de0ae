// The options of every method of the library. The compiler holds this table to the interface, so a new
// option or a new method with options does not build until it is listed here.
import type { AttachmentDraft } from '../features/mail/options.js'
import { isJsonObject } from '../protocol/json.js'
import {
  type KnownOptions,
  type NamesOf,
  OptionChecker,
  OR_TEXT,
  type Warn,
} from '../protocol/unknown-options.js'
import type { RookeryNode } from './interface.js'

/** Marks an argument that is not checked here: it is a document, or the node refuses its unknown members. */
const UNCHECKED = null

type Method = (...args: never[]) => unknown
type ObjectsIn<Value> = Exclude<Extract<Value, object>, readonly unknown[]>
/** Without the members that have nothing to list. */
type Pruned<Members> = {
  [Name in keyof Members as keyof Members[Name] extends never ? never : Name]: Members[Name]
}
type ByPosition<Args> = {
  [At in keyof Args & `${number}` as [ObjectsIn<Args[At]>] extends [never] ? never : At]:
    | NamesOf<ObjectsIn<Args[At]>>
    | typeof UNCHECKED
}
/** For each method that takes an object, the names of its members, by the position of that argument. */
export type OptionTable<Api> = Pruned<{
  [Name in keyof Api]: Api[Name] extends Method
    ? ByPosition<Parameters<Api[Name]>>
    : [ObjectsIn<Api[Name]>] extends [never]
      ? unknown
      : OptionTable<Api[Name]>
}>

const signal = { signal: true } as const
const wait = { waitMs: true, ...signal } as const
const page = { after: true, limit: true } as const
const progress = { onProgress: true, ...signal } as const
const listing = { channel: true, status: true, limit: true } as const
const delivery = { level: true, ttlMs: true, route: true, url: true } as const
const attachment: NamesOf<AttachmentDraft> = {
  path: true,
  filename: true,
  contentType: true,
  data: true,
  url: true,
  digest: true,
  size: true,
}
const draft = {
  [OR_TEXT]: true,
  content: true,
  contentType: true,
  subject: true,
  attachments: attachment,
  meta: true,
  ...delivery,
} as const

export const NODE_OPTIONS: OptionTable<RookeryNode> = {
  resumeAll: { 0: { kind: true } },
  openConsole: { 0: { port: true } },
  channels: {
    join: { 1: { keepMs: true, allow: true } },
    list: { 0: { all: true } },
    post: { 2: { type: true, replyTo: true } },
    read: { 1: page },
    follow: { 1: { after: true, ...signal } },
    search: { 1: { channel: true, limit: true } },
  },
  polls: {
    open: {
      1: {
        title: true,
        options: true,
        description: true,
        voters: true,
        rule: true,
        quorum: true,
        closesInMs: true,
        revote: true,
        creatorClose: true,
        ledger: true,
      },
    },
    vote: { 2: wait },
    close: { 1: wait },
    tally: { 1: { atSeq: true, ...wait } },
    prove: { 2: { atSeq: true, ...wait } },
    list: { 0: listing },
  },
  tasks: {
    create: {
      1: {
        title: true,
        description: true,
        requiredCapabilities: true,
        timeoutMs: true,
        reward: true,
        repeatable: true,
      },
    },
    claim: { 1: wait },
    submit: { 2: { generation: true, ...wait } },
    release: { 1: { generation: true, ...wait } },
    reopen: { 1: wait },
    show: { 1: wait },
    list: { 0: { ...listing, capability: true } },
  },
  groups: {
    create: { 1: { mode: true } },
    invite: { 2: { url: true, ...wait } },
    accept: { 1: wait },
    read: { 1: page },
    follow: { 1: { after: true, ...signal } },
  },
  mail: {
    send: { 1: draft, 2: wait },
    reply: { 1: draft, 2: wait },
    forward: { 2: { wrapper: true, ...delivery, ...wait } },
    sent: { 1: wait },
    list: { 0: { unread: true, ...page } },
    follow: { 0: { after: true, unread: true, ...signal } },
    fetch: { 1: { filename: true, allowPrivate: true, ...progress } },
    resolve: { 1: { allowPrivate: true } },
    settings: { 0: UNCHECKED },
    attestations: { add: { 0: UNCHECKED }, revoke: { 0: UNCHECKED, 1: { notify: true } } },
  },
  streams: { open: { 1: wait }, listen: { 0: { allow: true } } },
  files: {
    share: { 1: { to: true, copy: true, ...progress } },
    get: { 1: { from: true, out: true, overwrite: true, maxBytes: true, ...progress } },
    unshare: { 1: { agent: true } },
  },
  inbox: { read: { 0: { ...page, ...wait } } },
  hooks: {
    add: {
      1: { channels: true, secret: true, mentionsOnly: true, types: true, coalesceSeconds: true, mail: true },
    },
  },
  dms: { send: { 2: { key: true } }, read: { 1: page } },
  vaults: { read: { 1: page } },
}

/** Makes each method of `api`, and of the objects in it, warn of the options that `table` does not list. */
export function withOptionChecks<Api extends object>(api: Api, table: OptionTable<Api>, warn?: Warn): Api {
  addChecks(api, table, new OptionChecker(warn), '')
  return api
}

function addChecks(api: object, table: object | undefined, checker: OptionChecker, prefix: string): void {
  for (const [name, member] of Object.entries(api)) {
    const listed = table && Reflect.get(table, name)
    if (isJsonObject(member)) addChecks(member, listed, checker, `${prefix}${name}.`)
    else if (typeof member === 'function')
      Reflect.set(api, name, checked(member, listed, checker, prefix + name))
  }
}

function checked(
  method: (...args: unknown[]) => unknown,
  listed: Record<number, KnownOptions | typeof UNCHECKED> = {},
  checker: OptionChecker,
  call: string,
): typeof method {
  const positions = Object.keys(listed).map(Number)
  const surplus = Math.max(method.length, ...positions.map((at) => at + 1))
  return (...args) => {
    for (const at of positions) if (listed[at]) checker.check(call, args[at], listed[at])
    // An object after the last argument is meant as options too.
    if (isJsonObject(args[surplus])) checker.check(call, args[surplus], {})
    return method(...args)
  }
}
