// The file `team.json` says which team a home is in. It keeps the home closed even if the store is lost, and it
// lets `restore` and `repair` say what they will cost, with no store open.
import { z } from 'zod'
import { jsonIn } from '../../protocol/json.js'

const markerSchema = z.object({
  id: z.string(),
  name: z.string(),
  /** How many seats the committee has, if this home holds one of them. Otherwise 0. */
  seats: z.int(),
  isRemoved: z.boolean(),
})

export type Marker = z.output<typeof markerSchema>

/** A file that cannot be read still closes the home. */
export function markerIn(bytes: Uint8Array | undefined): Marker | undefined {
  return (
    bytes &&
    (markerSchema.safeParse(jsonIn(bytes)).data ?? { id: '', name: 'its team', seats: 0, isRemoved: false })
  )
}

/** What it would mean for the team if this home's store got a new id. */
export function costOfNewStore(marker: Marker | undefined): string | undefined {
  if (!marker?.seats) return undefined
  const { name, seats } = marker
  const cost = `This home holds a seat in the team ${name}. A store that is restored or rebuilt may have forgotten a vote, so it gives that seat up.`
  return seats < 3
    ? `${cost} The team then has no quorum, until you run "rookery team recover" with its recovery file.`
    : `${cost} It is seated anew if a majority of the ${seats} seats is online without it. If not, the team has no quorum.`
}
