// Finds and signals the processes that a command has started. A negative id stands for a process group.
import { readdirSync, readFileSync } from 'node:fs'

/** Gives whether the process or group was there. Signal 0 only asks. */
export function sendSignal(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, signal)
  } catch {
    return false
  }
}

/**
 * The descendants that a signal to the group of `root` would miss, such as those under `timeout`. They are found only where
 * there is a `/proc`.
 */
export function descendantsOutsideGroup(root: number): number[] {
  const processes = listProcesses()
  const tree = [{ pid: root, group: root }]
  for (const { pid } of tree) tree.push(...processes.filter(({ parent }) => parent === pid))
  return tree.filter(({ group }) => group !== root).map(({ pid }) => pid)
}

function listProcesses(): { pid: number; parent: number; group: number }[] {
  const names = unlessGone(() => readdirSync('/proc')) ?? []
  return names
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => {
      const stat = unlessGone(() => readFileSync(`/proc/${name}/stat`, 'latin1'))
      if (!stat) return []
      // The program's name comes before these, in brackets, and may hold anything.
      const [, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
      return { pid: Number(name), parent: Number(parent), group: Number(group) }
    })
}

function unlessGone<Result>(read: () => Result): Result | undefined {
  try {
    return read()
  } catch {
    return undefined
  }
}
