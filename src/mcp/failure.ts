import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js'
import type { ErrorCode } from '../protocol/errors.js'
import { clipped, PREVIEW_BYTES } from './fitting.js'

/** The result of a call that has failed. `remedy` says what to do next, and is never cut short. */
export function failure(
  code: ErrorCode | `MCP error ${number}`,
  message: string,
  remedy = '',
): CallToolResult {
  return {
    isError: true,
    content: [{ type: 'text', text: `${code}: ${clipped(message, PREVIEW_BYTES)}${remedy}` }],
  }
}
