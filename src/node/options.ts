import type { MailOptions } from '../features/mail/options.js'

export const LOG_LEVELS = ['debug', 'info', 'warn', 'silent'] as const
export type LogLevel = (typeof LOG_LEVELS)[number]

export interface HomeOptions {
  /** The node's folder. By default `$ROOKERY_HOME`, or else `~/.rookery`. `~` and environment variables are expanded. */
  home?: string
  /** Hears of options that Rookery does not know. By default that goes to `process.emitWarning`. */
  onWarning?: (message: string) => void
}

/** Settings are remembered in the home, and apply to later starts that leave them out. */
export interface StartOptions extends HomeOptions {
  /** Multiaddrs to listen on. By default loopback, on the port of the last run if it is free. `/p2p-circuit` opens no port. */
  listen?: string[]
  /** Multiaddrs at which others reach it, as through a forwarded port or a TLS proxy. */
  announce?: string[]
  /** Multiaddrs to dial. One that cannot be reached is a warning, and is tried again. */
  peers?: string[]
  /** Listen on every interface, and find nodes on the local network by mDNS. */
  lan?: boolean
  /** Carries the connections of nodes that cannot dial each other. */
  relay?: boolean
  /** The path of a swarm key. Only its holders can connect, and no node starts here without the file. */
  swarmKey?: string | false
  /** Joins the public mesh, which makes every joined channel public. Alone of the settings, it is not remembered. */
  public?: boolean
  /** Mail for any other ALF network is refused. `devnet` by default, as for stock ALF agents. */
  network?: string
  mail?: MailOptions
  /** Serves a SwarmRelay hub and ALF's routes on this `[HOST:]PORT`. Its clients can read every joined channel. */
  http?: string | number | false
  /** What clients call the hub, if that is not its address, as behind a proxy. */
  httpOrigin?: string | false
  /** In a team, `http` needs this too, since it shows the team's channels to outsiders. */
  exposeTeam?: boolean
  /** Serves Prometheus metrics on this `[HOST:]PORT`. */
  metrics?: string | number | false
  /** Past this size of the store, in bytes, new entries and mail are refused. */
  quota?: number | false
  /** How much goes into the home's `node.log`. `info` by default. */
  logLevel?: LogLevel
  /** Channels to join, besides those that are joined already. */
  join?: string[]
  /** Hears of unknown options, and of trouble that the node works around. By default it goes to `process.emitWarning`. */
  onWarning?: (message: string) => void
}

/** @internal */
export interface LaunchOptions extends StartOptions {
  /** For a node that is about to enter a team: it is closed to strangers from the start. */
  startsClosed?: boolean
  /** The absolute path of the log, or `-` for standard output. It is not remembered. */
  logFile?: string
}
