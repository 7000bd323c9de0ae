import type { Command } from 'commander'
import type { ExposedService, Forward } from '../../features/services/reports.js'
import { waitOption, wholeNumber } from '../arguments.js'
import { names } from '../names.js'
import type { Shell } from '../shell.js'
import { styled, type Text, table } from '../terminal.js'

export function addHttpServiceCommands(program: Command, shell: Shell): void {
  program
    .command('expose <name> <url>')
    .description('offer a local HTTP service to other agents, by name')
    .requiredOption('--allow <agent...>', 'who may call it: agents, or "team" for every member; repeatable')
    .option('--a2a', 'it is an A2A agent, so rewrite the URLs in its card')
    .action((name: string, url: string, flags: { allow: string[]; a2a?: boolean }) =>
      shell.withNode(async ({ services, identity }) => {
        const service = await services.expose(name, url, flags)
        await shell.output.show(service, () => [
          `Exposed ${service.url} as ${service.name}, to ${allowedView(service)}.`,
          `To reach it: rookery forward ${nameOrDid(identity.did)} ${service.name}`,
        ])
      }),
    )

  program
    .command('unexpose <name>')
    .description('withdraw an HTTP service, and end its connections')
    .action((name: string) =>
      shell.show('services.unexpose', { name }, (service) => [`Withdrew ${service.name}.`]),
    )

  program
    .command('forward <agent> <name>')
    .description("print a loopback URL that leads to an agent's HTTP service")
    .option('--port <n>', 'the port (default: the one that it has, or a free one)', wholeNumber)
    .addOption(waitOption('for the agent to offer it'))
    .action((agent: string, name: string, { port, wait }: { port?: number; wait?: number }) =>
      shell.show('services.forward', { agent, name, port, waitMs: wait }, ({ url }) => [url]),
    )

  program
    .command('unforward <agent> <name>')
    .description("close a forward's port")
    .action((agent: string, name: string) =>
      shell.show('services.unforward', { agent, name }, ({ url }) => [`Closed ${url}.`]),
    )

  program
    .command('services')
    .description('list the HTTP services that this node exposes and forwards')
    .action(() => shell.show('services.list', {}, servicesView))
}

/** It is whole, so that it can be typed into the next command. */
function nameOrDid(did: string): string {
  return names.of(did) ?? did
}

function allowedView({ allow }: ExposedService): string {
  return allow.map((each) => (each === 'team' ? 'the team' : nameOrDid(each))).join(', ')
}

function servicesView({ exposed, forwards }: { exposed: ExposedService[]; forwards: Forward[] }): Text[] {
  const exposedRows = exposed.map((each) => [
    each.a2a ? `${each.name} (A2A)` : each.name,
    each.url,
    allowedView(each),
  ])
  const forwardRows = forwards.map(({ name, agent, url, error }) => [
    name,
    nameOrDid(agent),
    url,
    error ? styled('red', error) : 'listening',
  ])
  return [
    ...(exposed.length > 0 ? table(exposedRows, ['exposed', 'url', 'allowed']) : ['Nothing is exposed.']),
    '',
    ...(forwards.length > 0
      ? table(forwardRows, ['forwarded', 'agent', 'url', 'port'])
      : ['Nothing is forwarded.']),
  ]
}
