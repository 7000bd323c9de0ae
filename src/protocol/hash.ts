import { hash } from 'node:crypto'

/** SHA-256 of bytes or UTF-8 text, as lowercase hex. */
export function sha256Hex(text: string | Uint8Array): string {
  return hash('sha256', text, 'hex')
}
