// An operation is one thing that a running node can be asked. It is declared once, with the schema of its input.
import { z } from 'zod'
import type { Core } from './core.js'

/** One call of an operation. */
export interface Call {
  readonly core: Core
  /** Aborts when the caller gives up, or goes away. */
  readonly signal: AbortSignal
  /** Tells the caller something before the result, such as progress. */
  notify(notice: unknown): void
}

/** `Target` is what it acts on, such as its feature's service. */
export interface Operation<Target = never, Schema extends z.ZodObject = z.ZodObject, Result = unknown> {
  input: Schema
  run(input: z.output<Schema>, target: Target, call: Call): Result | Promise<Result>
}

/** Operations by name. */
export type OperationTable<Target = never> = Record<string, Operation<Target>>

export type Input<Declared extends Operation> = z.input<Declared['input']>
export type Result<Declared extends Operation> = Awaited<ReturnType<Declared['run']>>

type Declare<Target> = <Shape extends z.ZodRawShape, Result>(
  shape: Shape,
  run: Operation<Target, z.ZodObject<Shape>, Result>['run'],
) => Operation<Target, z.ZodObject<Shape>, Result>

/**
 * Gives the two functions that declare an operation on a `Target`. Use `copying` if the result is made of objects
 * that the node keeps in memory, since a caller in the same process could alter them.
 */
export function operationsOn<Target>(): { operation: Declare<Target>; copying: Declare<Target> } {
  const operation: Declare<Target> = (shape, run) => ({ input: z.object(shape), run })
  const copying: Declare<Target> = (shape, run) =>
    operation(shape, async (...given) => structuredClone(await run(...given)))
  return { operation, copying }
}
