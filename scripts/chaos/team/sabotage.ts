// Ways to break a team's record on purpose. They lie inside private methods, so each rewrites the text of built
// modules as those are loaded.
import { register } from 'node:module'

type Rewrite = [file: string, pattern: RegExp, replacement: string]

const RECORD = new URL('../../../dist/protocol/record/', import.meta.url)

export const TEAM_SABOTAGE = {
  /** A seat answers an append with its signature before the block is on its disk. */
  'early-signature': [
    ['raft.js', /this\.#afterFlush\((?=\(\) => \{\s+const signature)/, '((now) => now())('],
  ],

  /** A seat signs a block whose term is older than its own. */
  'old-term': [['raft.js', /(?<=const isCurrent = )header\.term === this\.term && /, '']],

  /** A majority is one seat fewer than it should be. */
  'short-quorum': [
    ['certificate.js', /Math\.floor\(seats\.length \/ 2\) \+ 1/, 'Math.max(1, Math.floor(seats.length / 2))'],
  ],

  /** A leader seats all the newcomers in one block, and the others let it. */
  'two-changes': [
    [
      'seating.js',
      /(?<=return \{ seats: )\[\.\.\.seats, newcomer\]/,
      '[...seats, ...wanted.filter(isReady)]',
    ],
    ['block.js', /added\.length \+ dropped\.length/, 'Math.min(1, added.length + dropped.length)'],
  ],

  /** A task is open although its dependencies are not completed. */
  'early-start': [['../team/tasks/dependencies.js', /blockers > 0 \|\| /, '']],

  /** A lock does not exclude the paths below it. */
  'flat-locks': [['../team/locks.js', /\.\.\.ancestorsOf\(name\), /, '']],
} satisfies Record<string, Rewrite[]>

export type TeamSabotage = keyof typeof TEAM_SABOTAGE

/** Call it before anything of the record has been imported. It lasts as long as the process, and rejects if a text is not found. */
export async function sabotageTeams(kind: TeamSabotage): Promise<void> {
  const rewrites = TEAM_SABOTAGE[kind].map(([file, pattern, replacement]) => ({
    url: new URL(file, RECORD).href,
    pattern,
    replacement,
  }))
  register('./rewriting.mjs', import.meta.url, { data: rewrites })
  for (const { url } of rewrites) {
    const { isRewritten } = await import(url)
    if (!isRewritten) throw new Error(`${url} was loaded before it could be sabotaged.`)
  }
}
