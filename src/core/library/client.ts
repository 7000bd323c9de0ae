// What each `library.ts` builds its methods from. This runs in the caller's process, so it loads no schema:
// the running node says which inputs each operation has.
import { isJsonObject } from '../../protocol/json.js'
import { type KnownOptions, type NamesOf, OptionChecker, type Warn } from '../../protocol/unknown-options.js'
import type { Input, OperationTable, Result } from '../operation.js'

/** Calls a node's operations by name. */
export interface Caller<Table extends OperationTable> {
  call<Name extends keyof Table & string>(
    name: Name,
    input: Input<Table[Name]>,
    signal?: AbortSignal,
    onNotice?: (notice: unknown) => void,
  ): Promise<Result<Table[Name]>>
}

/** The inputs that `Positional` names, in order, and then an object with the others. */
type Arguments<Given, Positional extends (keyof Given)[]> = [
  ...{ [At in keyof Positional]: Given[Positional[At]] },
  options?: Omit<Given, Positional[number]>,
]

export interface Client<Table extends OperationTable> extends Caller<Table> {
  /**
   * Makes the method that calls an operation. Its arguments are the `positional` inputs, and then an object with the
   * others. If the operation has `waitMs`, that object may also hold a `signal`. `prepare` may check and replace inputs.
   */
  method<Name extends keyof Table & string, const Positional extends (keyof Input<Table[Name]>)[] = []>(
    name: Name,
    positional?: Positional,
    prepare?: (input: Input<Table[Name]>) => Partial<Input<Table[Name]>>,
  ): (...args: Arguments<Input<Table[Name]>, NoInfer<Positional>>) => Promise<Result<Table[Name]>>
  /** Aborts when the program closes its handle on the node. */
  closing: AbortSignal
  /** Has `close` and `stop` wait a moment for this first. */
  beforeClose(work: () => Promise<void>): void
  warn: Warn | undefined
}

type Method = (...args: never[]) => unknown
type ObjectsIn<Value> = Exclude<Extract<Value, object>, readonly unknown[] | Method>
/** For each argument that is an object, by its position, exactly the names of its members. */
type OptionsByPosition<Args> = {
  [At in keyof Args & `${number}` as [ObjectsIn<Args[At]>] extends [never] ? never : At]: NamesOf<
    ObjectsIn<Args[At]>
  >
}

export interface Signature {
  /** How many arguments the method has. */
  arity: number
  /** The options that they may hold, by position. */
  options: Record<number, KnownOptions>
  /** For a method that calls one operation: its name, the names of its inputs, and a way to give those in one object. */
  operation?: { name: string; inputs?: string[]; call(input: object, signal?: AbortSignal): Promise<unknown> }
}

const signatures = new WeakMap<Method, Signature>()

export function signatureOf(method: Method): Signature {
  return signatures.get(method) ?? { arity: method.length, options: {} }
}

/** `inputs` has the names of each operation's inputs. A node of an earlier version gives none. */
export function methodsOver<Table extends OperationTable>(
  caller: Caller<OperationTable>,
  inputs: Record<string, string[]>,
): Client<Table>['method'] {
  return ((name: string, positional: string[] = [], prepare?: (input: object) => object): Method => {
    const at = positional.length
    const names = inputs[name]?.filter((input) => !positional.includes(input))
    const canWait = names?.includes('waitMs') ?? true
    if (canWait) names?.push('signal')

    async function call(input: object, signal?: AbortSignal): Promise<unknown> {
      return caller.call(name, Object.assign(input, prepare?.(input)) as Record<string, unknown>, signal)
    }

    function method(...args: Record<string, unknown>[]): Promise<unknown> {
      const { signal, ...input } = args[at] ?? {}
      for (const [index, each] of positional.entries()) input[each] = args[index]
      return call(input, canWait ? (signal as AbortSignal) : undefined)
    }

    const known: KnownOptions = Object.fromEntries(names?.map((option) => [option, true]) ?? [])
    signatures.set(method, {
      arity: names?.length === 0 ? at : at + 1,
      options: names?.length ? { [at]: known } : {},
      operation: { name, inputs: inputs[name], call },
    })
    return method
  }) as Client<Table>['method']
}

/** Lists the options of a method that is written by hand. The compiler holds the list to the interface. */
export function withOptions<Declared extends Method>(
  options: NoInfer<OptionsByPosition<Parameters<Declared>>>,
  method: NoInfer<Declared>,
): Declared {
  signatures.set(method, { arity: Math.max(...Object.keys(options).map(Number)) + 1, options })
  return method
}

/** Makes each method of `api`, and of the objects in it, warn of options that it does not have. */
export function withOptionChecks<Api extends object>(api: Api, warn?: Warn): Api {
  addChecks(api, new OptionChecker(warn), '')
  return api
}

function addChecks(api: object, checker: OptionChecker, prefix: string): void {
  for (const [name, member] of Object.entries(api)) {
    if (isJsonObject(member)) addChecks(member, checker, `${prefix}${name}.`)
    if (typeof member !== 'function') continue
    const signature = signatureOf(member)
    const { arity, options } = signature
    const listed = Object.entries<KnownOptions>(options)
    const checked = (...args: unknown[]): unknown => {
      for (const [at, known] of listed) checker.check(prefix + name, args[Number(at)], known)
      // An object after the last argument is meant as options too.
      if (isJsonObject(args[arity])) checker.check(prefix + name, args[arity], {})
      return member(...args)
    }
    signatures.set(checked, signature)
    Reflect.set(api, name, checked)
  }
}
