// RFC 6962 Merkle trees. Hashes cross this module's edge in hex.
import { hash } from 'node:crypto'

/** `path` runs from the leaf upward. It does not pin `leafCount`: whatever commits to the root must. */
export interface InclusionProof {
  leafIndex: number
  leafCount: number
  path: string[]
}

const LEAF = Uint8Array.of(0)
const NODE = Uint8Array.of(1)
const DIGEST = /^[0-9a-f]{64}$/i

function digest(...parts: Uint8Array[]): Uint8Array {
  return hash('sha256', Buffer.concat(parts), 'buffer')
}

function hex(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString('hex')
}

/** Pairing from the left, and lifting an odd last node as it is, gives the RFC's shape. */
function levelsOf(leaves: Uint8Array[]): Uint8Array[][] {
  let level = leaves.map((leaf) => digest(LEAF, leaf))
  const levels = [level]
  while (level.length > 1) {
    const above: Uint8Array[] = []
    for (let index = 0; index < level.length; index += 2) {
      const [left, right] = [level[index] as Uint8Array, level[index + 1]]
      above.push(right ? digest(NODE, left, right) : left)
    }
    level = above
    levels.push(level)
  }
  return levels
}

export function merkleRoot(leaves: Uint8Array[]): string {
  return hex(levelsOf(leaves).at(-1)?.[0] ?? digest())
}

export function proveInclusion(leaves: Uint8Array[], leafIndex: number): InclusionProof {
  const siblings = levelsOf(leaves).flatMap((level, height) => level[(leafIndex >> height) ^ 1] ?? [])
  return { leafIndex, leafCount: leaves.length, path: siblings.map(hex) }
}

export function verifyInclusion(leaf: Uint8Array, proof: InclusionProof, root: string): boolean {
  const { leafIndex, leafCount, path } = proof
  if (!Number.isSafeInteger(leafIndex) || !Number.isSafeInteger(leafCount)) return false
  if (leafIndex < 0 || leafIndex >= leafCount) return false
  const sides = siblingSides(leafIndex, leafCount)
  if (path.length !== sides.length || !path.every((sibling) => DIGEST.test(sibling))) return false

  let node = digest(LEAF, leaf)
  for (const [height, text] of path.entries()) {
    const sibling = Buffer.from(text, 'hex')
    node = sides[height] === 'left' ? digest(NODE, sibling, node) : digest(NODE, node, sibling)
  }
  return hex(node) === root.toLowerCase()
}

function siblingSides(leafIndex: number, leafCount: number): ('left' | 'right')[] {
  const sides: ('left' | 'right')[] = []
  let index = leafIndex
  for (let width = leafCount; width > 1; width = Math.ceil(width / 2)) {
    if (index % 2 === 1) sides.push('left')
    else if (index + 1 < width) sides.push('right')
    index = Math.floor(index / 2)
  }
  return sides
}
