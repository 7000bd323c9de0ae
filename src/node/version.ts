import { createRequire } from 'node:module'

/** The version of this copy of Rookery. */
export const VERSION: string = createRequire(import.meta.url)('../../package.json').version

/** Compares two versions by the rules of SemVer. A node from before versions were reported has none, and is older than any. */
export function isOlder(version: string | undefined, than: string = VERSION): boolean {
  if (version === undefined) return true
  if (version === than) return false
  const [[release, prerelease], [otherRelease, otherPrerelease]] = [partsOf(version), partsOf(than)]
  if (release !== otherRelease) return sortsBefore(release, otherRelease)
  return prerelease !== '' && (otherPrerelease === '' || sortsBefore(prerelease, otherPrerelease))
}

function partsOf(version: string): [release: string, prerelease: string] {
  const [, release = '', prerelease = ''] = /^([^+-]*)-?([^+]*)/.exec(version) ?? []
  return [release, prerelease]
}

function sortsBefore(a: string, b: string): boolean {
  return a.localeCompare(b, 'en', { numeric: true }) < 0
}
