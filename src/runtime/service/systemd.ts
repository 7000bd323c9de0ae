import { rm } from 'node:fs/promises'
import { homedir } from 'node:os'
import { isAbsolute, join } from 'node:path'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { type Program, runTool, type ServiceManager } from './manager.js'

const systemctl = (...args: string[]): Promise<string> => runTool('systemctl', '--user', ...args)

/** A unit of the user's own systemd. */
export class SystemdUnit implements ServiceManager {
  readonly name: string
  readonly path: string
  readonly outputAdvice: string

  constructor(name: string) {
    const { XDG_CONFIG_HOME: configHome = '' } = process.env
    this.name = `${name}.service`
    this.path = join(
      isAbsolute(configHome) ? configHome : join(homedir(), '.config'),
      'systemd/user',
      this.name,
    )
    this.outputAdvice = `"journalctl --user -u ${this.name}" shows what it printed.`
  }

  define({ command: [executable, ...args], environment }: Program): string {
    if (/["'\\]/.test(executable))
      throw new RookeryError(
        'invalid_input',
        `systemd runs no program whose path has a quote or a backslash. Install Node elsewhere than ${executable}.`,
      )
    // systemd expands variables in the arguments, and in neither the executable's path nor the environment.
    const words = [executable, ...args.map((word) => word.split('$').join('$$'))]
    return `# "rookery service install" replaces this file. Make your own changes with "systemctl --user edit ${this.name}".
[Unit]
Description=Rookery node
StartLimitIntervalSec=0

[Service]
${[
  `ExecStart=${words.map(quoted).join(' ')}`,
  ...Object.entries(environment).map((pair) => `Environment=${quoted(pair.join('='))}`),
].join('\n')}
Restart=on-failure
RestartSec=5
SyslogIdentifier=rookery

[Install]
WantedBy=default.target
`
  }

  async demandAvailable(): Promise<void> {
    await this.pid().catch((error) => {
      throw new RookeryError(
        'unsupported_platform',
        `This user's systemd cannot be reached, so nothing was changed. ${messageOf(error)} Log in as this user directly, and not through su or sudo. Without systemd, as in a container, have your supervisor run "rookery up --log-file -".`,
      )
    })
  }

  async pid(): Promise<number | undefined> {
    return Number(await systemctl('show', '--property=MainPID', '--value', this.name)) || undefined
  }

  async enable({ restart }: { restart: boolean }): Promise<void> {
    // Enabling also has systemd read the file again.
    await systemctl('enable', this.path)
    await systemctl(restart ? 'restart' : 'start', this.name)
  }

  async remove(): Promise<void> {
    await systemctl('disable', '--now', this.name)
    await rm(this.path, { force: true })
    await systemctl('daemon-reload')
  }

  async outliveLogin(): Promise<string | undefined> {
    const user = String(process.getuid?.())
    const lingers = await runTool('loginctl', 'show-user', '--property=Linger', '--value', user).catch(
      () => 'no',
    )
    if (lingers === 'yes') return undefined
    return runTool('loginctl', '--no-ask-password', 'enable-linger', user).then(
      () => undefined,
      (error) =>
        `The node will run only while you are logged in. ${messageOf(error)} To change that, run "sudo loginctl enable-linger ${user}".`,
    )
  }
}

/** One word in a unit file, in which % would otherwise begin a specifier. */
function quoted(word: string): string {
  return /^[\w./:=-]+$/.test(word) ? word : `"${word.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`
}
