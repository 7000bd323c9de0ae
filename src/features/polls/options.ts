// What a caller says about a poll, and hears of a ballot. These types are public.

export interface PollOptions {
  /** Runs of white space become one space, here and in the options and description. */
  title: string
  options: string[]
  description?: string
  /** Agent ids or DIDs. Without them any key can vote, and the result is advisory. */
  voters?: string[]
  /** `plurality` by default. A fraction is of the voters if they are listed, and else of the ballots. */
  rule?: 'plurality' | 'majority' | `${number}/${number}`
  /** The fewest voters for a valid outcome. */
  quorum?: number
  /** A poll with voters also closes when all have voted. One without closes in 24 hours by default. */
  closesInMs?: number
  /** Which of a voter's ballots counts. `first` by default. */
  revote?: 'first' | 'latest'
  /** Lets the creator close it early. */
  creatorClose?: boolean
  /** The agent that orders the ballots, by default this one; or `none`. */
  ledger?: string
}

export interface CastBallot {
  pollId: string
  ballotId: string
  /** `pending` until the ledger's receipt is held. */
  state: 'pending' | 'counted'
}
