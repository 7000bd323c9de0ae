// Stands in for systemctl, loginctl and launchctl. It records each call in $HOME/calls, and really runs the
// command in a service's file. A call that matches the pattern in $HOME/refused fails.
import { spawn } from 'node:child_process'
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'

const { HOME } = process.env
const [tool, ...args] = process.argv.slice(2)
const call = [tool, ...args].join(' ')
const name = basename(args.at(-1), '.plist')
const pidFile = join(HOME, `${name}.pid`)
const read = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : '')

function fail(message) {
  console.error(message)
  process.exit(1)
}

function runningPid() {
  const pid = Number(read(pidFile))
  return /\) [^Z] /.test(read(`/proc/${pid}/stat`)) ? pid : 0
}

async function stop() {
  if (runningPid()) process.kill(runningPid())
  while (runningPid()) await delay(20)
  rmSync(pidFile, { force: true })
}

function start([command, ...words]) {
  const child = spawn(command, words, { detached: true, stdio: 'ignore', env: { HOME } })
  writeFileSync(pidFile, String(child.pid))
  child.unref()
}

function wordsOfUnit() {
  const [, line] = /^ExecStart=(.*)$/m.exec(read(join(HOME, '.config/systemd/user', name)))
  const words = line.match(/"(?:\\.|[^"\\])*"|\S+/g)
  return words.map((word) => word.replace(/^"|"$/g, '').replace(/\\(.)|%(%)|\$(\$)/g, '$1$2$3'))
}

function wordsOfAgent() {
  const [array] = /<array>.*<\/array>/s.exec(read(args.at(-1)))
  const characters = { amp: '&', lt: '<', gt: '>' }
  return [...array.matchAll(/<string>([^<]*)<\/string>/g)].map(([, word]) =>
    word.replace(/&(\w+);/g, (_, entity) => characters[entity]),
  )
}

appendFileSync(join(HOME, 'calls'), `${call}\n`)
const refused = read(join(HOME, 'refused'))
if (refused && new RegExp(refused).test(call)) fail('Refused for the test')

const verb = `${tool} ${args.find((word) => !word.startsWith('-'))}`
if (verb === 'systemctl show') console.log(runningPid())
if (['systemctl restart', 'systemctl disable', 'launchctl bootout'].includes(verb)) await stop()
if (verb === 'systemctl restart') start(wordsOfUnit())
if (verb === 'loginctl show-user')
  console.log(read(join(HOME, 'calls')).includes('enable-linger') ? 'yes' : 'no')
if (verb === 'launchctl bootstrap') existsSync(pidFile) ? fail('It is loaded already') : start(wordsOfAgent())
if (verb === 'launchctl print' && !existsSync(pidFile)) fail('Could not find service')
if (verb === 'launchctl print' && runningPid()) console.log(`\tpid = ${runningPid()}`)
