// Gives each agent a colour of its own, in the order in which the console meets them.

const COLOURS = 64
/** Turning by this angle puts each hue as far as it can be from those before it. */
const GOLDEN_ANGLE = 137.508
const LIGHTNESSES = [0.66, 0.8, 0.52]
/** How many hues come before the next lightness is used. */
const HUES_A_LIGHTNESS = 8

export class Colours {
  readonly #given = new Map<string, number>()

  /** Once all are given out, further agents share them. */
  classOf(agentId: string): string {
    if (this.#given.size < COLOURS && !this.#given.has(agentId)) this.#given.set(agentId, this.#given.size)
    return `colour-${this.#given.get(agentId) ?? Number.parseInt(agentId.slice(-4), 16) % COLOURS}`
  }
}

/** The rules of those classes. The pages may have no styles of their own. */
export function colourRules(): string {
  return Array.from({ length: COLOURS }, (_, index) => {
    const lightness = LIGHTNESSES[Math.floor(index / HUES_A_LIGHTNESS) % LIGHTNESSES.length]
    const hue = Math.round((285 + index * GOLDEN_ANGLE) % 360)
    return `.colour-${index} { --colour: oklch(${lightness} 0.16 ${hue}); }\n`
  }).join('')
}
