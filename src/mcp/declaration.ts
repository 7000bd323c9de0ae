// How a tool is declared to a client, and how the arguments of a call are held to that declaration.
import type { Tool as Declaration } from '@modelcontextprotocol/sdk/types.js'
import { z } from 'zod'
import { coerceArguments } from './coercion.js'
import { jsonSchemaOf } from './json-schema.js'
import { label } from './shapes.js'
import type { Tool } from './tool.js'

export interface OfferedTool {
  tool: Tool
  declaration: Declaration
  parse(given: Record<string, unknown>): { input: Record<string, unknown> } | { problem: string }
}

export function offer(name: string, tool: Tool): OfferedTool {
  const { description, input, output } = tool
  // A misspelt option is an error, or a poll could open without its voters.
  const schema = z.strictObject(input, {
    error: ({ code, keys }) =>
      code === 'unrecognized_keys'
        ? `There is no argument ${label(String(keys))}. This tool takes: ${Object.keys(input).join(', ') || 'none'}`
        : undefined,
  })
  const inputSchema = jsonSchemaOf(schema, 'input')
  return {
    tool,
    declaration: {
      name,
      description,
      inputSchema: { ...inputSchema },
      outputSchema: output && {
        ...jsonSchemaOf(z.object({ note: z.string().optional(), ...output }), 'output'),
      },
      annotations: annotationsOf(tool),
    },
    parse(given): ReturnType<OfferedTool['parse']> {
      const { data, error } = schema.safeParse(coerceArguments(given, inputSchema))
      if (data) return { input: data }
      const problems = error.issues.map(({ message, path }) =>
        path.length > 0 ? `${message} at ${path.join('.')}` : message,
      )
      return {
        problem: `Input validation error: Invalid arguments for tool ${name}: ${problems.join('\n')}`,
      }
    },
  }
}

/** A tool that gives text is meant to cost few tokens, so it leaves out the hints that MCP assumes. */
function annotationsOf({ effect, isDestructive, output }: Tool): Declaration['annotations'] {
  const [readOnlyHint, destructiveHint] = [effect === 'reads', isDestructive === true]
  if (output)
    return { readOnlyHint, destructiveHint, idempotentHint: isIdempotent(effect), openWorldHint: true }
  return readOnlyHint ? { readOnlyHint } : { destructiveHint }
}

export function isIdempotent(effect: Tool['effect']): boolean {
  return effect === 'reads' || effect === 'changes'
}
