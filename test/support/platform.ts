import { onTestFinished } from 'vitest'

/** Has `process.platform` name another system until the test ends. The kernel is still this one's. */
export function pretendToBe(platform) {
  const real = Object.getOwnPropertyDescriptor(process, 'platform')
  Object.defineProperty(process, 'platform', { ...real, value: platform })
  onTestFinished(() => void Object.defineProperty(process, 'platform', real))
}
