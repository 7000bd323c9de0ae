import { mkdir, rm } from 'node:fs/promises'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { type Program, runTool, type ServiceManager } from './manager.js'

/** launchd kills a job that has not stopped in this time. */
const EXIT_SECONDS = 60
const POLL_MS = 100

const launchctl = (...args: string[]): Promise<string> => runTool('launchctl', ...args)

/** An agent in the user's login session on macOS. */
export class LaunchdAgent implements ServiceManager {
  readonly name: string
  readonly path: string
  readonly outputAdvice: string
  readonly #outputPath: string
  readonly #domain = `gui/${process.getuid?.()}`
  readonly #target: string

  constructor(name: string) {
    this.name = name
    this.path = join(homedir(), 'Library/LaunchAgents', `${name}.plist`)
    this.#outputPath = join(homedir(), 'Library/Logs', `${name}.log`)
    this.outputAdvice = `What it printed is in ${this.#outputPath}.`
    this.#target = `${this.#domain}/${name}`
  }

  define({ command, environment }: Program): string {
    const variables = Object.entries(environment).map(([name, value]) => `<key>${name}</key>${string(value)}`)
    return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(this.name)}
  <key>ProgramArguments</key>
  <array>
    ${command.map(string).join('\n    ')}
  </array>
  <key>EnvironmentVariables</key><dict>${variables.join('')}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>${EXIT_SECONDS}</integer>
  <key>StandardOutPath</key>${string(this.#outputPath)}
  <key>StandardErrorPath</key>${string(this.#outputPath)}
</dict>
</plist>
`
  }

  async demandAvailable(): Promise<void> {
    await launchctl('print-disabled', this.#domain).catch((error) => {
      throw new RookeryError(
        'unsupported_platform',
        `This user's launchd cannot be reached, so nothing was changed. ${messageOf(error)} An agent needs its user to be logged in at the desktop.`,
      )
    })
  }

  async pid(): Promise<number | undefined> {
    return Number(/^\s*pid = (\d+)$/m.exec((await this.#describe()) ?? '')?.[1]) || undefined
  }

  async enable({ restart }: { restart: boolean }): Promise<void> {
    await launchctl('enable', this.#target)
    if (!restart) return
    // launchd reads the file only when it loads the job.
    await this.#unload()
    await mkdir(dirname(this.#outputPath), { recursive: true })
    await launchctl('bootstrap', this.#domain, this.path)
    // `bootstrap` may return before the process exists.
    await launchctl('kickstart', this.#target)
  }

  async remove(): Promise<void> {
    await this.#unload()
    await rm(this.path, { force: true })
  }

  async outliveLogin(): Promise<string> {
    return 'launchd runs the node only while you are logged in.'
  }

  /** Undefined unless the job is loaded. */
  #describe(): Promise<string | undefined> {
    return launchctl('print', this.#target).catch(() => undefined)
  }

  /** `bootout` may return before the job has gone, and until then the job cannot be loaded again. */
  async #unload(): Promise<void> {
    if ((await this.#describe()) === undefined) return
    await launchctl('bootout', this.#target)
    const until = Date.now() + EXIT_SECONDS * 1000
    while ((await this.#describe()) !== undefined && Date.now() < until) await delay(POLL_MS)
  }
}

function string(text: string): string {
  return `<string>${text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')}</string>`
}
