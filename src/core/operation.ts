import { z } from 'zod'
import type { Deadline } from '../features/ledger/client.js'
import type { Node } from '../node/node.js'
import { env } from './env.js'

/** What a node serves over HTTP. It is built on these operations, and so is handed in from above. */
export interface Servers {
  readonly metricsUrl: string | undefined
  readonly gatewayOrigin: string | undefined
  openGateway(node: Node, endpoint: string, origin: string | undefined): Promise<void>
  openMetrics(endpoint: string): Promise<void>
  /** An open console is kept, unless it is asked for on another port. */
  openConsole(port: number | undefined): Promise<{ url: string }>
  closeConsole(): Promise<void>
  close(): Promise<void>
}

export interface Context {
  node: Node
  servers: Servers
  /** Aborts when the caller gives up, or goes away. */
  signal: AbortSignal
  /** Tells the caller something before the result, such as progress. */
  notify(notice: unknown): void
  stop(): Promise<void>
}

export interface Operation<Schema extends z.ZodType, Result> {
  input: Schema
  run(input: z.output<Schema>, context: Context): Result | Promise<Result>
}

export function operation<Shape extends z.ZodRawShape, Result>(
  shape: Shape,
  run: (input: z.output<z.ZodObject<Shape>>, context: Context) => Result | Promise<Result>,
): Operation<z.ZodObject<Shape>, Result> {
  return { input: z.object(shape), run }
}

/** For a result made of what the node keeps in memory, which a caller in this process could alter. */
export const copying: typeof operation = (shape, run) =>
  operation(shape, async (input, context) => structuredClone(await run(input, context)))

export function deadlineOf({ waitMs }: { waitMs?: number }, { signal }: Context): Deadline {
  return { until: waitMs === undefined ? undefined : env.now() + waitMs, signal }
}
