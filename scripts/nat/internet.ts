// A small internet of network namespaces: a bridge, a server on it, and houses behind NAT routers.
import { execFileSync } from 'node:child_process'

/** Reserved for documentation, and reachable only inside the namespaces. */
const OUTSIDE = '198.51.100'

export interface Machine {
  name: string
  ip: string
}

export interface Router {
  /** `random` gives each connection a port of its own, which defeats hole punching. Home routers keep the port. */
  ports: 'random' | 'kept'
  /** It lets out only what is bound for this port. */
  onlyTo?: number
}

function ip(...lines: string[]): void {
  for (const line of lines) execFileSync('ip', line.split(' '))
}

function addNamespace(name: string): void {
  ip(`netns add ${name}`, `-n ${name} link set lo up`)
}

function addSwitch(name: string): void {
  ip(`link add ${name} type bridge`, `link set ${name} up`)
}

function plug(namespace: string, device: string, bridge: string, address: string): void {
  const cable = `${namespace}-${device}`
  ip(
    `link add ${cable} type veth peer name ${device} netns ${namespace}`,
    `link set ${cable} master ${bridge} up`,
    `-n ${namespace} address add ${address}/24 dev ${device}`,
    `-n ${namespace} link set ${device} up`,
  )
}

/** Returns the server. Houses route through it, and it forwards nothing: a packet for a private address is lost. */
export function buildInternet(): Machine {
  execFileSync('mount', ['-t', 'tmpfs', 'none', '/run'])
  addSwitch('internet')
  const server = { name: 'server', ip: `${OUTSIDE}.1` }
  addNamespace(server.name)
  plug(server.name, 'wan', 'internet', server.ip)
  return server
}

export class House {
  readonly outsideIp: string
  readonly #name: string
  readonly #subnet: string
  #machines = 0

  constructor(number: number, { ports, onlyTo }: Router) {
    const name = `house${number}`
    this.outsideIp = `${OUTSIDE}.${10 + number}`
    this.#name = name
    this.#subnet = `192.168.${number}`
    addSwitch(name)
    addNamespace(name)
    plug(name, 'wan', 'internet', this.outsideIp)
    plug(name, 'lan', name, `${this.#subnet}.1`)
    ip(`-n ${name} route add default via ${OUTSIDE}.1`)
    const input = `table ip router {
      chain outbound {
        type nat hook postrouting priority srcnat;
        oifname wan masquerade ${ports === 'random' ? 'fully-random' : ''}
      }
      chain itself {
        type filter hook input priority filter; policy drop;
      }
      chain through {
        type filter hook forward priority filter; policy drop;
        ct state established accept
        iifname lan ${onlyTo ? `tcp dport ${onlyTo}` : ''} accept
      }
    }`
    const start = 'echo 1 > /proc/sys/net/ipv4/ip_forward && cat | nft -f -'
    execFileSync('ip', ['netns', 'exec', name, 'sh', '-c', start], { input })
  }

  addMachine(name: string): Machine {
    const machine = { name, ip: `${this.#subnet}.${2 + this.#machines++}` }
    addNamespace(name)
    plug(name, 'lan', this.#name, machine.ip)
    ip(`-n ${name} route add default via ${this.#subnet}.1`)
    return machine
  }
}
