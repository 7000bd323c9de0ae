// Finds the polls' ends that concern this agent, and a team's new polls. It remembers each, so that none is told twice.
import type { Identity } from '../../protocol/identity.js'
import { isMeshPoll, type PollState } from '../../protocol/polls/poll.js'
import { hasVoted, isSettled, isVoter } from '../../protocol/polls/progress.js'
import type { ChannelLog } from '../../store/channel-log.js'
import type { Change, Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { PollNotice } from '../polls/notices.js'
import type { Reader, StoredItem } from './relevance.js'

/** No channel can have this name. It marks that `begin` has run. */
const BEGUN = '|begun'

/** The changes must be written together with the items. */
interface News {
  items: StoredItem[]
  changes: Change[]
}

export class PollNews {
  readonly #store: Store
  readonly #told: Records<true>
  /** By channel, how many entries it had when this store was first opened by a version that tells of polls' ends. */
  readonly #floors: Records<number>

  constructor(store: Store) {
    this.#store = store
    this.#told = store.records('toldPolls')
    this.#floors = store.records('pollFloors')
  }

  /** Keeps the polls that ended under an earlier version from being news. Call it before any entry can arrive. */
  async begin(): Promise<void> {
    if (this.#floors.get(BEGUN)) return
    const floors = this.#store.logs().map(({ log }) => this.#floors.putting(log.name, log.tip))
    await this.#store.commit([...floors, this.#floors.putting(BEGUN, 1)])
  }

  /** `polls` has the polls that a page of the channel names, each with the place of the last entry that does. */
  async inChannel({ self, states }: Reader, log: ChannelLog, polls: Map<string, number>): Promise<News> {
    const news: News = { items: [], changes: [] }
    for (const [id, storedSeq] of polls) {
      const name = `${log.name}|${id}`
      if (storedSeq <= (this.#floors.get(log.name) ?? 0) || this.#told.get(name)) continue
      const [state] = await states.get(log, { kind: 'poll', id })
      // Only its hub knows when a hub's poll has ended.
      if (!state || !isMeshPoll(state.terms.opening) || !isSettled(state) || !hasPartIn(state, self)) continue
      news.items.push({ kind: 'pollEnd', channel: log.name, id })
      news.changes.push(this.#told.putting(name, true))
    }
    return news
  }

  inTeam(notices: PollNotice[]): News {
    const nameOf = ({ id, sealedIn }: PollNotice): string => `|${id}|${sealedIn ?? 'open'}`
    const untold = notices.filter((notice) => !this.#told.get(nameOf(notice)))
    return {
      items: untold.map((notice) => ({ kind: 'teamPoll', ...notice })),
      changes: untold.map((notice) => this.#told.putting(nameOf(notice), true)),
    }
  }
}

/** Whether this agent opened the poll, is listed in it, or has voted in it. */
function hasPartIn(state: PollState, self: Identity): boolean {
  if (state.terms.opening.senderPublicKey === self.publicKey) return true
  return state.rules.poll.opening.electorate.type === 'list' ? isVoter(state, self) : hasVoted(state, self)
}
