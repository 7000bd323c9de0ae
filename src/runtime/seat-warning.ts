import { pathIn } from '../core/home/paths.js'
import { costOfNewStore, markerIn } from '../features/team/marker.js'
import { emitWarning, type Warn } from '../protocol/unknown-options.js'
import { readIfPresent } from '../store/durable-file.js'

/** If this home or backup holds a seat in a team, says what a new store would cost that team. */
export async function warnOfLostSeat(folder: string, warn: Warn = emitWarning): Promise<void> {
  const cost = costOfNewStore(markerIn(await readIfPresent(pathIn(folder, 'team'))))
  if (cost) warn(cost)
}
