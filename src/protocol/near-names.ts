import { distance } from 'fastest-levenshtein'

const MOST_SUGGESTIONS = 3
/** No name is nearly this long, and comparing costs more with the length. */
const COMPARED_LENGTH = 200

/** A sentence for the end of an error, with the names that a mistyped one may mean. It is empty if none is near. */
export function didYouMean(typed: string, names: Iterable<string>): string {
  const text = typed.trim().toLowerCase().slice(0, COMPARED_LENGTH)
  const near = [...names]
    .map((name) => ({ name, edits: distance(text, name.toLowerCase()) }))
    .filter(
      ({ name, edits }) => edits <= Math.min(2, text.length - 1) || holdsOther(text, name.toLowerCase()),
    )
    .sort((a, b) => a.edits - b.edits)
    .slice(0, MOST_SUGGESTIONS)
  return near.length > 0 ? ` Did you mean ${near.map(({ name }) => JSON.stringify(name)).join(' or ')}?` : ''
}

function holdsOther(a: string, b: string): boolean {
  return Math.min(a.length, b.length) >= 3 && (a.includes(b) || b.includes(a))
}
