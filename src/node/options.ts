import type { MailOptions } from './mail/options.js'

export interface HomeOptions {
  /** The node's folder. By default `$ROOKERY_HOME`, or else `~/.rookery`. */
  home?: string
}

/** `listen`, `peers`, `lan`, `network` and the settings in `mail` are remembered in the home, and apply to later starts that leave them out. */
export interface StartOptions extends HomeOptions {
  /** Multiaddrs to listen on. By default loopback, on the port of the last run if it is free. */
  listen?: string[]
  /** Multiaddrs to dial. One that cannot be reached is a warning, and is tried again. */
  peers?: string[]
  /** Listen on every interface, and find nodes on the local network by mDNS. */
  lan?: boolean
  /** Mail for any other ALF network is refused. `devnet` by default, as for stock ALF agents. */
  network?: string
  mail?: MailOptions
  /** Channels to join, besides those that are joined already. */
  join?: string[]
  /** Hears of trouble that the node works around. By default it goes to `process.emitWarning`. */
  onWarning?: (message: string) => void
}
