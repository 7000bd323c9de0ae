// Flips one bit of a store at a time, and counts what comes of it. Usage: npm run damage -- [TRIALS]
import { execFile } from 'node:child_process'
import { hash } from 'node:crypto'
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { isDeepStrictEqual, promisify } from 'node:util'
import { type Entry, Rookery } from '../../dist/index.js'

const POSTS_PER_FILE = 300
const trials = Number(process.argv[2] ?? 100)
const folder = mkdtempSync(join(tmpdir(), 'rookery-damage-'))
const [original, copy] = [join(folder, 'original'), join(folder, 'copy')]

/** Each start turns the journal into a table, so this leaves two tables and a journal. */
async function makeOriginal(): Promise<Entry[]> {
  const entries: Entry[] = []
  for (let run = 0; run < 3; run++) {
    const node = await Rookery.start({ home: original })
    for (let post = 0; post < POSTS_PER_FILE; post++)
      entries.push(await node.channels.post('general', hash('sha512', String(entries.length))))
    await node.close()
  }
  return entries
}

/** Every byte of LevelDB's files is as likely as any other. */
function flip(trial: number): void {
  const store = join(copy, 'store')
  const paths = readdirSync(store)
    .filter((name) => /\.ldb$|\.log$|^MANIFEST/.test(name))
    .map((name) => join(store, name))
  let place =
    hash('sha256', `flip ${trial}`, 'buffer').readUInt32BE() %
    paths.reduce((sum, path) => sum + statSync(path).size, 0)
  for (const path of paths) {
    const bytes = readFileSync(path)
    if (place < bytes.length) {
      bytes.writeUInt8(bytes.readUInt8(place) ^ (1 << (trial % 8)), place)
      writeFileSync(path, bytes)
      return
    }
    place -= bytes.length
  }
}

/** With a peer, the home is repaired first. */
async function read(...peer: string[]): Promise<Entry[] | string> {
  const args = [...process.execArgv, join(import.meta.dirname, 'trial.ts'), copy, ...peer]
  return promisify(execFile)(process.execPath, args, { maxBuffer: 2 ** 26, timeout: 60_000 }).then(
    ({ stdout }) => JSON.parse(stdout),
    ({ signal, code }) => `ended with ${signal ?? code}`,
  )
}

/** All are there once, and each either kept its storedSeq or has one that no reader has seen. */
function isRepaired(entries: Entry[], truth: Entry[]): boolean {
  const found = new Map(entries.map((entry) => [entry.envelope.id, entry]))
  return (
    entries.length === truth.length &&
    truth.every(({ envelope, storedSeq }) => {
      const entry = found.get(envelope.id)
      return (
        entry &&
        isDeepStrictEqual(entry.envelope, envelope) &&
        (entry.storedSeq === storedSeq || entry.storedSeq > truth.length)
      )
    })
  )
}

const truth = await makeOriginal()
// From Node 22 on, a copy drops a folder's mode, and this one must be private.
rmSync(join(original, 'run'), { recursive: true })
const peer = await Rookery.start({ home: join(folder, 'peer'), onWarning: () => {} })
const counts = new Map<string, number>()
try {
  await peer.channels.import(truth)
  for (let trial = 0; trial < trials; trial++) {
    rmSync(copy, { recursive: true, force: true })
    cpSync(original, copy, { recursive: true })
    flip(trial)
    const before = await read()
    const after = await read(String(peer.addresses[0]))
    const served = typeof before === 'string' ? before : isDeepStrictEqual(before, truth) ? 'whole' : 'WRONG'
    const repaired = typeof after === 'string' ? after : isRepaired(after, truth) ? 'whole' : 'WRONG'
    if (served === 'WRONG' || repaired !== 'whole') process.exitCode = 1
    const outcome = `| ${served} | ${repaired} |`
    counts.set(outcome, (counts.get(outcome) ?? 0) + 1)
  }
} finally {
  await peer.close()
  rmSync(folder, { recursive: true })
}
console.log('| Reading the channel | After a repair | Flips |\n|---|---|---|')
for (const [outcome, count] of counts) console.log(`${outcome} ${count} |`)
