// `npm run nat` shows nodes meeting from behind real NAT, through a relay, by hole punching and by mDNS.
// It needs Linux, iproute2 and nftables, and no root. All of it runs in namespaces of its own, which
// have no way out. The kernel removes them, with every process and file, when it ends.
import { spawnSync } from 'node:child_process'
import { join } from 'node:path'

const NAMESPACES = ['--user', '--map-root-user', '--net', '--mount', '--pid', '--fork', '--kill-child']
const scenarios = [process.execPath, ...process.execArgv, join(import.meta.dirname, 'scenarios.ts')]

const { status, error } = spawnSync('unshare', [...NAMESPACES, '--mount-proc', ...scenarios], {
  stdio: 'inherit',
  env: { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin`, ROOKERY_BOOTSTRAP: '/dev/null' },
})
if (error) console.error(`This needs Linux and its unshare command: ${error.message}`)
process.exitCode = status ?? 1
