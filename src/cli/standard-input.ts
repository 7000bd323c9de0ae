// Makes `-` stand for standard input in every argument and option that takes text or JSON. They are
// recognised by their placeholders, so a new command needs no code for it.
import type { Command, Option } from 'commander'
import { isRefusal, RookeryError } from '../protocol/errors.js'
import { parseExactJson } from '../protocol/json.js'
import { JSON_FROM_INPUT, jsonValue } from './arguments.js'
import { readInputText } from './input.js'

const TEXT_PLACEHOLDERS = ['text', 'title', 'option', 'ticket']
/** A command reads these itself. */
const FILE_PLACEHOLDERS = ['file', 'path']
const HELP = `
In place of text or JSON, - reads standard input. To give a lone dash, pipe it in: echo - | rookery …`

/** One argument or option of a command, with the value that it was given. */
interface Parameter {
  placeholder: string
  takesJson: boolean
  value: unknown
  set(value: unknown): void
}

export function readTextFromStandardInput(program: Command): void {
  program.hook('preAction', (_, command) => replaceDash(parametersOf(command)))
  program.addHelpText('afterAll', ({ command }) => (parametersOf(command).some(takesText) ? HELP : ''))
}

async function replaceDash(parameters: Parameter[]): Promise<void> {
  const [reader, second] = parameters
    .filter((each) => takesText(each) || FILE_PLACEHOLDERS.includes(each.placeholder))
    .flatMap((each) => [each.value].flat().flatMap((value) => (isDash(value) ? each : [])))
  if (second)
    throw new RookeryError('invalid_input', 'Only one argument can be -, as there is one standard input.')
  if (!reader || !takesText(reader)) return
  const text = await readInputText()
  const given = reader.takesJson ? jsonOf(text) : text
  reader.set(Array.isArray(reader.value) ? reader.value.map((each) => (isDash(each) ? given : each)) : given)
}

function jsonOf(text: string): { value: unknown } {
  const json = parseExactJson(Buffer.from(text))
  if (isRefusal(json)) throw new RookeryError(json.reason, `Standard input: ${json.message}.`)
  return json
}

function isDash(value: unknown): boolean {
  return value === '-' || value === JSON_FROM_INPUT
}

function takesText({ placeholder, takesJson }: Parameter): boolean {
  return takesJson || TEXT_PLACEHOLDERS.includes(placeholder)
}

function parametersOf(command: Command): Parameter[] {
  const positional = command.registeredArguments.map(
    (argument, index): Parameter => ({
      placeholder: argument.name(),
      takesJson: argument.parseArg === jsonValue,
      value: command.processedArgs[index],
      set: (value) => command.processedArgs.splice(index, 1, value),
    }),
  )
  const named = command.options.map(
    (option: Option): Parameter => ({
      placeholder: /<(.+)>/.exec(option.flags)?.[1] ?? '',
      takesJson: option.parseArg === jsonValue,
      value: command.getOptionValue(option.attributeName()),
      set: (value) => command.setOptionValue(option.attributeName(), value),
    }),
  )
  return [...positional, ...named]
}
