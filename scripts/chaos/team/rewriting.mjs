// The loader's hooks for `sabotage.ts`. They run in a thread of their own, so they are plain JavaScript.
let rewrites = []

export function initialize(given) {
  rewrites = given
}

export async function load(url, context, nextLoad) {
  const loaded = await nextLoad(url, context)
  const rewrite = rewrites.find((each) => each.url === url)
  if (!rewrite) return loaded
  const [before, ...after] = String(loaded.source).split(rewrite.pattern)
  if (after.length !== 1)
    throw new Error(
      `The sabotage needs ${rewrite.pattern} once in ${url}, and found it ${after.length} times.`,
    )
  return {
    ...loaded,
    source: `${before}${rewrite.replacement}${after[0]}\nexport const isRewritten = true\n`,
  }
}
