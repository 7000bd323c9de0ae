// If this process is killed, its leases pass to others, so its commands must not run on. A small process outlives it for that.
import { spawn } from 'node:child_process'
import type { Socket } from 'node:net'

/** Each line lists the processes that are running. When the input ends, it kills those of the last line. */
const SCRIPT = 'while read -r line; do ids=$line; done; [ -z "$ids" ] || kill -9 $ids'

const guarded = new Set<number>()
let input: Socket | undefined

/** Call it before a command is started, which is then unguarded only for an instant. */
export function startGuard(): void {
  if (input || process.platform === 'win32') return
  const guard = spawn('/bin/sh', ['-c', SCRIPT], { stdio: ['pipe', 'ignore', 'ignore'], detached: true })
  // On a system with no shell, the commands run unguarded.
  guard.on('error', () => {}).unref()
  input = (guard.stdin as Socket | undefined)?.on('error', () => {}).unref()
}

/** Kills this process, or group if the id is negative, should our own end before the returned function is called. */
export function guardAgainstOrphan(id: number): () => void {
  guarded.add(id)
  tellGuard()
  return () => {
    guarded.delete(id)
    tellGuard()
  }
}

function tellGuard(): void {
  input?.write(`${[...guarded].join(' ')}\n`)
}
