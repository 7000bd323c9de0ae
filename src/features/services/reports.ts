// The public types of HTTP services. They import nothing.

/** A local HTTP service that this agent offers to others. */
export interface ExposedService {
  name: string
  url: string
  /** The DIDs of those who may call it, and the word `team` if every member may. */
  allow: string[]
  /** The URLs in its A2A agent card are rewritten. */
  a2a: boolean
}

/** A loopback port that leads to another agent's service. */
export interface Forward {
  /** That agent's DID. */
  agent: string
  name: string
  port: number
  /** What to give an HTTP client. It has the same path as the exposed URL. */
  url: string
  /** Why the port is not open, if it is not. The node keeps trying. */
  error?: string
}
