// Draws tasks from left to right, each one column further than the last of its dependencies.
import { html } from 'hono/html'
import type { Graph, GraphTask } from '../../features/tasks/graph.js'
import { cut, inert } from '../../prose/text.js'
import type { Content, Html } from '../section.js'
import { byline, card, href } from './parts.js'

const [WIDTH, HEIGHT] = [184, 44]
const [COLUMN_GAP, ROW_GAP] = [44, 16]
/** Leaves room for the outlines. */
const MARGIN = 2
const TITLE_LENGTH = 22

interface Place {
  column: number
  row: number
}

/** `chosen` is the id of the task to mark. */
export function graphCard({ tasks, isCut }: Graph, chosen?: string): Content {
  if (tasks.length < 2) return false
  const places = placesOf(tasks)
  const cornerOf = (id: string): [x: number, y: number] => {
    const { column, row } = places.get(id) as Place
    return [MARGIN + column * (WIDTH + COLUMN_GAP), MARGIN + row * (HEIGHT + ROW_GAP)]
  }
  const arrows = tasks.flatMap(({ id, after }) => after.map((each) => arrow(cornerOf(each), cornerOf(id))))
  const boxes = tasks.map((task) => box(task, cornerOf(task.id), task.id === chosen))
  const corners = tasks.map(({ id }) => cornerOf(id))
  const width = Math.max(...corners.map(([x]) => x)) + WIDTH + MARGIN
  const height = Math.max(...corners.map(([, y]) => y)) + HEIGHT + ROW_GAP
  return card(
    'Dependencies',
    html`<div class="graph" id="graph"><svg width="${width}" height="${height}" role="group" aria-label="Tasks, with an arrow to each task that waits for them">${arrows}${boxes}</svg></div>`,
    isCut && byline('This is only a part. Open a task to see what lies around it.'),
  )
}

/** A task takes the first free row from that of its highest dependency on, which keeps a chain straight. */
function placesOf(tasks: GraphTask[]): Map<string, Place> {
  const places = new Map<string, Place>()
  for (const { id, after } of tasks) {
    const earlier = after.map((each) => places.get(each) as Place)
    const column = Math.max(-1, ...earlier.map((each) => each.column)) + 1
    const taken = [...places.values()].filter((each) => each.column === column).map((each) => each.row)
    let row = earlier.length > 0 ? Math.min(...earlier.map((each) => each.row)) : 0
    while (taken.includes(row)) row++
    places.set(id, { column, row })
  }
  return places
}

/** One that skips a column runs between two rows, or it would seem to end at the task that it passes behind. */
function arrow([fromX, fromY]: [number, number], [toX, toY]: [number, number]): Html {
  const [startX, startY, endY] = [fromX + WIDTH, fromY + HEIGHT / 2, toY + HEIGHT / 2]
  const curve = (x: number, from: number, to: number): string =>
    `C${x + COLUMN_GAP / 2},${from} ${x + COLUMN_GAP / 3},${to} ${x + COLUMN_GAP - 2},${to}`
  const [lastX, gapY] = [toX - COLUMN_GAP, fromY + HEIGHT + ROW_GAP / 2]
  const line =
    lastX === startX
      ? curve(startX, startY, endY)
      : `${curve(startX, startY, gapY)}H${lastX}${curve(lastX, gapY, endY)}`
  return html`<path d="M${startX},${startY}${line}m-5,-4l5,4l-5,4"/>`
}

function box({ id, title, status }: GraphTask, [x, y]: [number, number], isChosen: boolean): Html {
  return html`<a href="${href('task', { id })}" class="is-${status}" aria-current="${String(isChosen)}"><title>${inert(title)}</title><rect x="${x}" y="${y}" width="${WIDTH}" height="${HEIGHT}" rx="7"/><svg x="${x + 10}" y="${y}" width="${WIDTH - 16}" height="${HEIGHT}"><text y="19">${inert(cut(title, TITLE_LENGTH))}</text><text class="status" y="35">${status}</text></svg></a>`
}
