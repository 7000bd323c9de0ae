import { Ajv2020 } from 'ajv/dist/2020.js'
import { expect, it } from 'vitest'
import { machine } from '../support/mcp-team.js'

/** The members of `Schema` in Gemini's API that are keywords of JSON Schema too. */
const GEMINI_KEYWORDS =
  'anyOf default description enum format items maxItems maxLength maxProperties maximum minItems minLength minProperties minimum pattern properties required title type'.split(
    ' ',
  )
const TYPES = ['string', 'number', 'integer', 'boolean', 'array', 'object', 'null']

function expectGeminiToTake(schema, path) {
  const { anyOf, type, items, properties = {}, required = [] } = schema
  expect(GEMINI_KEYWORDS, path).toEqual(expect.arrayContaining(Object.keys(schema)))
  if (anyOf) expect(Object.keys(schema), path).toEqual(['anyOf'])
  else expect(TYPES, path).toContain(type)
  expect(items !== undefined, path).toBe(type === 'array')
  expect(Object.keys(properties), path).toEqual(expect.arrayContaining(required))
  for (const choice of schema.enum ?? []) expect(choice, path).toBeTypeOf('string')
  for (const [name, child] of Object.entries({ ...anyOf, ...properties, ...(items && { '[]': items }) }))
    expectGeminiToTake(child, `${path}.${name}`)
}

it('declares every tool in JSON Schema 2020-12, and within the subset that Gemini takes', async () => {
  const { tools } = await (await machine().connect(['--tools', 'all'])).client.listTools()
  const ajv = new Ajv2020({ strict: true })
  expect(tools.length).toBeGreaterThan(60)
  for (const { name, inputSchema, outputSchema } of tools) {
    for (const schema of [inputSchema, outputSchema ?? inputSchema]) {
      ajv.compile(schema)
      expectGeminiToTake(schema, name)
    }
  }

  const inputOf = (tool) => tools.find(({ name }) => name === tool).inputSchema
  const isSubmission = ajv.compile(inputOf('submit_task_result'))
  for (const resultPayload of [{ a: [[[1]]] }, [[1, null]], 'text', 1.5, true, null])
    expect(isSubmission({ taskId: 'a', resultPayload })).toBe(true)
  expect(isSubmission({ taskId: 'a' })).toBe(false)
  expect(inputOf('post_intel').properties.insight).toEqual({
    anyOf: [{ type: 'string', minLength: 1, description: 'The text' }, { type: 'object' }],
  })
  expect(inputOf('read_channel').properties.limit).toEqual({
    type: 'integer',
    minimum: 1,
    maximum: 100,
    default: 20,
  })
})
