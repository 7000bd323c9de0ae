// Every node checks each signature, and here they share a process. So a good one is checked once.
import { sodium } from '../../dist/protocol/sodium.js'

/** Returns a function that undoes it. */
export function rememberSignatures(): () => void {
  const verify = sodium.crypto_sign_verify_detached
  const good = new Set<string>()
  sodium.crypto_sign_verify_detached = (signature, message, key): boolean => {
    const name = `${signature.length} ${key.length} ${Buffer.concat([signature, key, message]).toString('latin1')}`
    if (good.has(name)) return true
    const isGood = verify(signature, message, key)
    if (isGood) good.add(name)
    return isGood
  }
  return (): void => {
    sodium.crypto_sign_verify_detached = verify
  }
}
