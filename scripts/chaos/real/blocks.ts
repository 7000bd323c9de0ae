// A team's whole record, for the checks. A store keeps only the blocks since its last snapshot, so each node also notes
// the blocks that it applies in a file.
import { appendFileSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { jsonIn } from '../../../dist/protocol/json.js'
import type { Block } from '../../../dist/protocol/record/block.js'
import { Replica } from '../../../dist/protocol/record/replica.js'

const fileIn = (home: string): string => join(home, 'blocks.txt')

/** For a node's process. */
export function noteBlocks(home: string): void {
  const { apply } = Replica.prototype
  Replica.prototype.apply = function (run): ReturnType<typeof apply> {
    // A kill may tear a line, so each begins with its own line break.
    appendFileSync(fileIn(home), run.blocks.map((block) => `\n${JSON.stringify(block)}`).join(''))
    return apply.call(this, run)
  }
}

/** A block comes again after each restart that replayed it. */
export function notedBlocks(home: string): Block[] {
  const lines = readFileSync(fileIn(home), { encoding: 'utf8', flag: 'a+' }).split('\n')
  return lines.flatMap((line) => (jsonIn(Buffer.from(line)) as Block | undefined) ?? [])
}
