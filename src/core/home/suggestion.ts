// Commands that a message tells its reader to run. Pasted as they stand, they must act on the right node.
import { flagsOfHome } from './paths.js'

/** Quoted if need be, so that it stays one word when it is pasted into a shell. */
export function shellWord(word: string): string {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`
}

/** `"rookery COMMAND"`, with `--home` or `--team` unless the home is the default. */
export function commandOn(home: string, command: string): string {
  return `"${['rookery', command, ...flagsOfHome(home).map(shellWord)].join(' ')}"`
}

/** `"rookery COMMAND --dir DIR"`. */
export function commandOnDevnet(dir: string, command: string): string {
  return `"rookery ${command} --dir ${shellWord(dir)}"`
}
