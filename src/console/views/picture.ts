// Draws agents and the links between them.
import { html } from 'hono/html'
import { cut, inert } from '../../prose/text.js'
import type { Html } from '../section.js'
import type { Visit } from '../visit.js'
import { href } from './parts.js'

const RADIUS = 120
/** With more agents on the ring than this, names would overlap, and show only under the pointer. */
const MOST_NAMED = 20

export interface Dot {
  agentId: string
  did: string
  name: string
  isAway: boolean
}

/** `links` are pairs of indexes into `dots`. With `isCentred`, the first dot is in the middle of the ring. */
export function picture(
  { colours }: Visit,
  dots: Dot[],
  links: [number, number][],
  isCentred: boolean,
): Html {
  const onRing = dots.length - Number(isCentred)
  const size = Math.min(13, (2.4 * RADIUS) / Math.max(1, onRing)).toFixed(1)
  const angleOf = (index: number): number =>
    (2 * Math.PI * (index - Number(isCentred))) / onRing + Math.PI / (onRing === 2 ? 1 : -2)
  const isMiddle = (index: number): boolean => (isCentred && index === 0) || dots.length === 1
  const placeOf = (index: number): [x: number, y: number] =>
    isMiddle(index)
      ? [0, 0]
      : [Math.round(1.25 * RADIUS * Math.cos(angleOf(index))), Math.round(RADIUS * Math.sin(angleOf(index)))]

  const lines = links.map(([from, to]) => {
    const isDown = dots[from]?.isAway || dots[to]?.isAway
    return html`<path class="${isDown ? 'away' : ''}" d="M${placeOf(from).join()}L${placeOf(to).join()}"/>`
  })
  const marks = dots.map(({ agentId, did, name, isAway }, index) => {
    const [x, y] = placeOf(index)
    const isNamed = onRing <= MOST_NAMED || isMiddle(index)
    const label =
      isNamed && html`<text x="${x}" y="${y < 0 ? y - 21 : y + 31}">${inert(cut(name, 14))}</text>`
    return html`<a href="${href('agent', { id: did })}" class="${colours.classOf(agentId)} ${isAway ? 'away' : ''}"><title>${inert(name)}: ${agentId}</title><circle cx="${x}" cy="${y}" r="${isMiddle(index) ? 16 : size}"/>${label}</a>`
  })
  return html`<svg class="picture" viewBox="-205 -160 410 320" role="group" aria-label="Agents and their links">${lines}${marks}</svg>`
}
