// What a caller says about a poll, and hears of a ballot. These types are public.

export interface PollOptions {
  /** Runs of white space become one space, here and in the options and description. */
  title: string
  options: string[]
  description?: string
  /** Names, agent ids or DIDs. A team's poll has its members by default. In another, any key can then vote, and the result is advisory. */
  voters?: string[]
  /** `plurality` by default. A fraction is of the voters if they are listed, and else of the ballots. */
  rule?: 'plurality' | 'majority' | `${number}/${number}`
  /** The fewest voters for a valid outcome. */
  quorum?: number
  /** A poll also closes when all its voters have voted. Without `voters`, this is 24 hours by default. */
  closesInMs?: number
  /** Which of a voter's ballots counts. `first` by default. */
  revote?: 'first' | 'latest'
  /** Lets the creator close it early. */
  creatorClose?: boolean
  /** The agent that orders the ballots, or `none`. By default the team does, and outside a team this agent. */
  ledger?: string
}

export interface CastBallot {
  pollId: string
  ballotId: string
  /** `pending` until the ledger's receipt is held. A ballot in a team's poll is never pending. */
  state: 'pending' | 'counted'
}
