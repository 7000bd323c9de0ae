import { InvalidArgumentError } from 'commander'

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text) || !Number.isSafeInteger(Number(text)))
    throw new InvalidArgumentError('Expected a whole number.')
  return Number(text)
}

export function jsonValue(text: string): { value: unknown } {
  try {
    return { value: JSON.parse(text) }
  } catch (error) {
    throw new InvalidArgumentError(`Expected JSON: ${(error as SyntaxError).message}.`)
  }
}

/** For an option that may be given many times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text]
}
