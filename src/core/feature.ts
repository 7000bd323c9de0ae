import type { Core } from './core.js'
import type { OperationTable } from './operation.js'
import type { Finding } from './reports.js'

/** A name that ends in `_total` is a counter. A reading is one value, a value for each value of one label, or a list of series. */
export type Metric = [
  name: string,
  help: string,
  reading:
    | number
    | [label: string, values: Record<string, number>]
    | { labelNames: string[]; series: Series[] },
]

export interface Series {
  labels: Record<string, string>
  value: number
}

/** The service of each feature that another needs, under the same names. */
type Services<Needs> = { [Name in keyof Needs]: Needs[Name] extends Feature<infer Service> ? Service : never }

/**
 * One thing that a node can do, such as polls or mail. Its service is the object that does the work, and that its
 * operations and the features which need it are given. A node takes each step for a feature after those that it needs,
 * and stops them in the reverse order.
 */
export interface Feature<Service = unknown, Needs = Record<string, unknown>, Settings = unknown> {
  needs: Needs
  create(core: Core, needs: Services<Needs>, settings: Settings): Service
  /** What the library, the command line and MCP can ask of its service. */
  operations?: OperationTable<Service>
  /** Before the node listens: reads its records, and registers its protocols. */
  load?(service: Service): Promise<void>
  /** Once the node listens, and has joined its channels. */
  start?(service: Service): void | Promise<void>
  /** Once the node has dialled its peers. The start waits for this. */
  settle?(service: Service): Promise<void>
  /** It is called even if `load` or `start` was not, or failed. */
  stop?(service: Service): void | Promise<void>
  /** Once nothing more can arrive, and before the store closes. */
  close?(service: Service): Promise<void>
  /** The members that it adds to `status`. */
  status?(service: Service): object
  diagnose?(service: Service, core: Core): Finding[] | Promise<Finding[]>
  metrics?(service: Service): Metric[]
}

/** Infers the types of a feature from its `needs`, `create` and `operations`. */
export function defineFeature<Service, Needs extends Record<string, unknown>, Settings, Operations>(
  feature: Feature<Service, Needs, Settings> & { operations?: Operations },
): Feature<Service, Record<string, unknown>, Settings> & { operations?: Operations } {
  return feature as ReturnType<typeof defineFeature<Service, Needs, Settings, Operations>>
}
