// Commands that a message tells its reader to run. Pasted as they stand, they must act on the right node.
import { isDefaultHome } from './paths.js'

/** Quoted if need be, so that it stays one word when it is pasted into a shell. */
export function shellWord(word: string): string {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`
}

/** `"rookery COMMAND"`, with `--home` unless that is the default. */
export function commandOn(home: string, command: string): string {
  return `"rookery ${command}${isDefaultHome(home) ? '' : ` --home ${shellWord(home)}`}"`
}

/** `"rookery COMMAND --dir DIR"`. */
export function commandOnDevnet(dir: string, command: string): string {
  return `"rookery ${command} --dir ${shellWord(dir)}"`
}
