// libsodium, for every module that uses it. Its binary does not load on every system, and the
// loader's own error does not say what to do about that.
// biome-ignore lint/style/noRestrictedImports: `import` can catch a failure only with a top-level `await`, which would break `require('rookery')`.
import { createRequire } from 'node:module'
import type Sodium from 'sodium-native'
import { codeOf, messageOf, RookeryError } from './errors.js'

/**
 * If the binary does not load, every use throws. An error at import would end the process before
 * the command line, a node's daemon or a program could report it.
 */
export const sodium: typeof Sodium = load()

function load(): typeof Sodium {
  try {
    return createRequire(import.meta.url)('sodium-native')
  } catch (error) {
    if (codeOf(error) !== 'CANNOT_LOAD' && codeOf(error) !== 'ADDON_NOT_FOUND') throw error
    return new Proxy({} as typeof Sodium, {
      get(): never {
        throw unsupportedSystem(error as Error)
      },
    })
  }
}

function unsupportedSystem(error: Error): RookeryError {
  const reason = error.cause
    ? messageOf(error.cause)
    : `it has no build for ${process.platform}-${process.arch}`
  return new RookeryError(
    'unsupported_platform',
    `Rookery cannot run on this system. It needs an x64 or arm64 processor and, on Linux, glibc 2.33 or later (Debian 12, Ubuntu 22.04, RHEL 9) or Alpine's musl. Its cryptography library, sodium-native, does not load: ${reason}`,
    { cause: error },
  )
}
