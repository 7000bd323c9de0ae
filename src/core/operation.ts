// An operation is one thing that a running node can be asked. It is declared once, with the schema of its input.
import { z } from 'zod'
import type { Core } from './core.js'
import type { Feature } from './feature.js'

/** One call of an operation. */
export interface Call {
  readonly core: Core
  /** Aborts when the caller gives up, or goes away. */
  readonly signal: AbortSignal
  /** Tells the caller something before the result, such as progress. */
  notify(notice: unknown): void
  serviceOf<Service>(feature: Feature<Service>): Service
}

export interface Operation<Schema extends z.ZodType, Result> {
  input: Schema
  run(input: z.output<Schema>, call: Call): Result | Promise<Result>
}

type Declare<Target> = <Shape extends z.ZodRawShape, Result>(
  shape: Shape,
  run: (input: z.output<z.ZodObject<Shape>>, target: Target, call: Call) => Result | Promise<Result>,
) => Operation<z.ZodObject<Shape>, Result>

export interface Declarers<Target> {
  operation: Declare<Target>
  /** For a result made of what the node keeps in memory, which a caller in this process could alter. */
  copying: Declare<Target>
}

/** Gives the functions that declare operations on whatever `targetOf` finds in a call. */
export function operationsOn<Target>(targetOf: (call: Call) => Target): Declarers<Target> {
  const operation: Declare<Target> = (shape, run) => ({
    input: z.object(shape),
    run: (input, call) => run(input, targetOf(call), call),
  })
  const copying: Declare<Target> = (shape, run) =>
    operation(shape, async (...given) => structuredClone(await run(...given)))
  return { operation, copying }
}

/** The same for operations on a feature's service. */
export function operationsOf<Service>(feature: Feature<Service>): Declarers<Service> {
  return operationsOn((call) => call.serviceOf(feature))
}
