// Who does what. Node 0 is everyone's first peer, and owns the shared-key group. The last node is the
// trusted relay of the other group, and the guest whose comings and goings change the first one's key.
import { env, sleep } from '../../dist/core/env.js'
import type { Group, Rookery } from '../../dist/index.js'
import { CHANNELS, type Feed } from './history.js'
import type { Machine } from './world.js'

/** Each group is named for its mode. */
const MODES = ['shared-key', 'trusted-relay'] as const
const SET_UP_MS = 60_000

export class Cluster {
  readonly machines: Machine[]
  readonly everyone: number[]
  /** All but the relay, which would pass any mail on to its group. They are the shared-key group's members. */
  readonly allButRelay: number[]
  readonly relay: number
  /** A time by which every store had been made. */
  startedAt = 0
  #dids: string[] = []

  constructor(machines: Machine[]) {
    this.machines = machines
    this.everyone = [...machines.keys()]
    this.allButRelay = this.everyone.slice(0, -1)
    this.relay = machines.length - 1
  }

  machine(index: number): Machine {
    return this.machines[index] as Machine
  }

  didOf(index: number): string {
    return this.#dids[index] as string
  }

  membersOf(mode: Group['mode']): number[] {
    return mode === 'shared-key' ? this.allButRelay : this.everyone
  }

  groupsOf(index: number): Group['mode'][] {
    return MODES.filter((mode) => this.membersOf(mode).includes(index))
  }

  feedsOf(index: number): Feed[] {
    return [...CHANNELS, 'mail', 'inbox', ...this.groupsOf(index)]
  }

  /** Starts the nodes, and forms the groups. */
  async start(): Promise<void> {
    const join = [...CHANNELS]
    const first = await this.machine(0).start({ join })
    const others = this.machines.slice(1).map((machine) => machine.start({ join, peers: first.addresses }))
    const nodes = [first, ...(await Promise.all(others))]
    this.startedAt = env.now()
    this.#dids = nodes.map(({ identity }) => identity.did)
    const forming = MODES.map((mode) => {
      const members = this.membersOf(mode).map((index) => nodes[index] as Rookery)
      return formGroup(mode, nodes[mode === 'shared-key' ? 0 : this.relay] as Rookery, members)
    })
    await Promise.all(forming)
  }
}

async function formGroup(mode: Group['mode'], owner: Rookery, members: Rookery[]): Promise<void> {
  const wait = { waitMs: SET_UP_MS }
  await owner.groups.create(mode, { mode })
  const admit = async (member: Rookery): Promise<void> => {
    const { id } = await owner.groups.invite(mode, member.identity.did)
    await owner.mail.sent(id, wait)
    const { state } = await member.groups.accept(mode, wait)
    if (state !== 'member') throw new Error(`${member.home} was not admitted to the ${mode} group`)
  }
  await Promise.all(members.filter((member) => member !== owner).map(admit))
  // A member cannot read what another writes under an older key than its own first.
  const { version } = await owner.groups.show(mode)
  const deadline = env.monotonic() + SET_UP_MS
  for (const member of members) {
    while ((await member.groups.show(mode)).version < version) {
      if (env.monotonic() > deadline)
        throw new Error(`${member.home} did not get the key of the ${mode} group`)
      await sleep(50)
    }
  }
}
