// The servers of the two baselines, on loopback.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { type AddressInfo, connect, createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import type { Adopt } from '../stage.js'

export function isInstalled(program: string): boolean {
  return spawnSync(program, ['--version']).error === undefined
}

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => (server.address() as AddressInfo).port)
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

async function untilListening(port: number): Promise<void> {
  for (let tries = 0; tries < 200; tries++, await delay(50)) {
    const socket = connect(port, '127.0.0.1')
    if (
      await once(socket, 'connect').then(
        () => socket.destroy(),
        () => false,
      )
    )
      return
  }
  throw new Error(`no server listens on port ${port}`)
}

/** Gives the ports of a cluster of three. */
export async function startNats(folder: string, adopt: Adopt): Promise<number[]> {
  const all = await freePorts(6)
  const [ports, routes] = [all.slice(0, 3), all.slice(3).map((port) => `nats://127.0.0.1:${port}`)]
  for (const [index, port] of ports.entries()) {
    const own = [
      '-a',
      '127.0.0.1',
      '-p',
      `${port}`,
      '-n',
      `n${index}`,
      '-js',
      '-sd',
      join(folder, `nats-${index}`),
    ]
    const cluster = [
      '--cluster_name',
      'bench',
      '--cluster',
      routes[index] as string,
      '--routes',
      routes.join(),
    ]
    adopt(spawn('nats-server', [...own, ...cluster], { stdio: 'ignore' }))
  }
  await Promise.all(ports.map(untilListening))
  return ports
}

/** One server, which flushes every write before it answers. */
export async function startRedis(folder: string, adopt: Adopt): Promise<number[]> {
  const [port] = (await freePorts(1)) as [number]
  const durable = ['--appendonly', 'yes', '--appendfsync', 'always', '--save', '']
  adopt(
    spawn('redis-server', ['--bind', '127.0.0.1', '--port', `${port}`, '--dir', folder, ...durable], {
      stdio: 'ignore',
    }),
  )
  await untilListening(port)
  return [port]
}
