// The two ways into a team: founding one, and joining one with a ticket.
import { join as joinPath } from 'node:path'
import { within } from '../../core/async/deadline.js'
import { Backoff } from '../../core/async/retry.js'
import { env, sleep } from '../../core/env.js'
import { commandOn } from '../../core/home/suggestion.js'
import { SigningKey } from '../../protocol/ed25519.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { identityIn, identityOf } from '../../protocol/identity.js'
import { LIMITS } from '../../protocol/limits.js'
import { hashOf, invalidRecord } from '../../protocol/record/block.js'
import { CommitteeHistory } from '../../protocol/record/committees.js'
import { firstOf, proofOf, Replica, type Run } from '../../protocol/record/replica.js'
import { type Application, signApplication } from '../../protocol/team/invitations.js'
import { firstRun } from '../../protocol/team/origins.js'
import { TeamRules } from '../../protocol/team/rules.js'
import { FINAL_REFUSALS, parseTicket, shortHashOfSeats, type Ticket } from '../../protocol/team/ticket.js'
import { greet } from './handshake.js'
import type { Membership } from './membership.js'
import { type Destination, fetchRecord } from './record/fetching.js'
import { renewStoreId } from './record/seat.js'
import { RECORD_PROTOCOL } from './record/serving.js'
import { encodeRecoveryFile } from './recovery-file.js'
import type { TeamService } from './team.js'

/** After it has entered, a node waits this long to hear from the leader. */
const FIRST_CONTACT_MS = 5000
/** How often each member in a ticket is tried. */
const TRIES = 3

export interface Entry {
  handle: string
  capabilities: string[]
  /** The owner accepts what the home shows to the team, and what it is cut off from. */
  yes: boolean
}

/** Resolves to the path of the recovery file. */
export async function found(
  team: TeamService,
  name: string,
  entry: Entry,
  recoveryFile?: string,
): Promise<string> {
  const { core, storage, setup } = team
  if (team.marker) throw alreadyInTeam(team)
  demandConsent(team, entry.yes)
  await storage.erase()
  const [seed, storeId] = [env.randomBytes(32), renewStoreId(storage, core.store.bornAt)]
  const run = firstRun(core.key, {
    name,
    handle: entry.handle,
    capabilities: entry.capabilities,
    seat: `${core.key.identity.publicKey}.${storeId}`,
    recoveryKey: new SigningKey(seed).identity.publicKey,
    time: env.now(),
  })
  const id = hashOf(firstOf(run))
  const path = recoveryFile ?? joinPath(core.home, `recovery-${name}-${id.slice(0, 8)}.json`)
  await setup.files.create(path, encodeRecoveryFile({ team: id, name, seed }))

  const committees = new CommitteeHistory(id)
  committees.add(proofOf(run))
  const replica = new Replica(new TeamRules(), committees, firstOf(run))
  replica.rules.state.disk = storage.rowReader('arriving')
  storage.finishSnapshot(replica, run, replica.apply(run).snapshot?.hash as string, false)
  await begin(team, replica, storeId, [])
  return path
}

export async function join(
  team: TeamService,
  pasted: string,
  entry: Entry,
  signal: AbortSignal,
): Promise<void> {
  const { core, storage, marker, membership } = team
  const ticket = parseTicket(pasted)
  if (membership?.copy.team === ticket.team) return reconnect(membership, ticket)
  if (marker?.id && marker.id !== ticket.team) throw alreadyInTeam(team)
  if (ticket.needsSwarmKey && !core.network.inspect().swarmKey)
    throw new RookeryError(
      'wrong_swarm_key',
      'This team also has a swarm key. Get that file from a member, and start this node with --swarm-key FILE.',
    )
  if (!marker)
    demandConsent(
      team,
      entry.yes,
      ticket.contacts.map(({ key }) => key),
    )

  const { handle, capabilities } = entry
  const application = signApplication(ticket.team, new SigningKey(ticket.seed), core.key, {
    handle,
    capabilities,
  })
  core.agents.joiningAs = handle
  team.setGate(ticket.contacts.map(({ key }) => identityOf(key).peerId))
  try {
    const replica = await throughAnyContact(team, ticket, application, signal)
    // The members took this node for a stranger on these connections, and would end them only after a pause.
    for (const { key } of ticket.contacts) core.network.hangUp(identityOf(key).peerId)
    await begin(team, replica, renewStoreId(storage, core.store.bornAt), ticket.contacts)
  } finally {
    core.agents.joiningAs = undefined
    team.setGate()
  }
}

/** For a member, a ticket of its own team is a list of addresses. Those that it knows stay, as they may be newer. */
async function reconnect(membership: Membership, { contacts }: Ticket): Promise<void> {
  for (const contact of contacts) {
    const known = membership.presence.contactOf(contact.key)?.addresses ?? []
    const addresses = new Set([...addressesOf(contact), ...known])
    membership.meet(contact.key, [...addresses].slice(0, LIMITS.addressesPerPeer))
  }
  await membership.untilLed(FIRST_CONTACT_MS)
}

async function begin(
  team: TeamService,
  replica: Replica<TeamRules>,
  storeId: string,
  contacts: Ticket['contacts'],
): Promise<void> {
  if (team.setup.servesHttp) await team.setup.saveExposed()
  const membership = await team.enter({ replica, tail: [] }, storeId)
  for (const contact of contacts) membership.meet(contact.key, addressesOf(contact))
  membership.start()
  await membership.untilLed(FIRST_CONTACT_MS)
}

function alreadyInTeam({ marker, core }: TeamService): RookeryError {
  const leave = commandOn(core.home, 'team leave')
  return new RookeryError(
    'already_in_team',
    `This home is in the team ${marker?.name}, and can be in only one. Use another --home, or run ${leave}.`,
  )
}

function demandConsent({ core, setup }: TeamService, yes: boolean, members: string[] = []): void {
  if (setup.isPublic)
    throw new RookeryError(
      'invalid_input',
      'A node in the public mesh cannot be in a team. Start it without --public, or use another --home.',
    )
  const channels = core.channels.list(false).flatMap(({ name, count }) => (count > 0 ? name : []))
  // A relay that is not a member still serves, and a peer that has never answered is no loss. Nor is one that has given no
  // address: that is how a team's members look to a joiner that has found them by mDNS.
  const peers = core.network.book
    .list()
    .filter(({ addresses }) => addresses.length > 0)
    .flatMap(({ peerId }) => identityIn(peerId ?? '') ?? [])
    .flatMap(({ publicKey, peerId, agentId }) =>
      members.includes(publicKey) || core.network.addresses.join().includes(`${peerId}/p2p-circuit`)
        ? []
        : agentId,
    )
  const consequences = [
    ...(channels.length > 0
      ? [`Members could read all of ${channels.map((name) => `#${name}`).join(', ')}.`]
      : []),
    ...(peers.length > 0
      ? [`It would lose those of its peers that are no members: ${peers.join(', ')}.`]
      : []),
    ...core.boundary.consequences(members.map((key) => identityOf(key).did)),
    ...(setup.servesHttp && !setup.isExposed
      ? ["Anyone who reaches its --http can read the team's channels."]
      : []),
  ]
  if (yes || consequences.length === 0) return
  const lines = [
    'In a team, this home talks to members alone, and shares its channels with them.',
    ...consequences,
  ]
  throw new RookeryError('needs_consent', `${lines.join(' ')} Add --yes to go on, or use a new --home.`)
}

function addressesOf({ key, addresses }: Ticket['contacts'][number]): string[] {
  return addresses.map((address) => `${address}/p2p/${identityOf(key).peerId}`)
}

/** Dials all the members in the ticket at once, and applies to each in the order in which they answer. */
async function throughAnyContact(
  team: TeamService,
  ticket: Ticket,
  application: Application,
  signal: AbortSignal,
): Promise<Replica<TeamRules>> {
  const { network, key: self } = team.core
  const contacts = ticket.contacts.filter(({ key }) => key !== self.identity.publicKey)
  const backoff = new Backoff(200, 1000)
  let failure: unknown
  for (let tries = 0; tries < TRIES && codeOf(failure) !== 'no_quorum'; tries++) {
    const startedAt = env.monotonic()
    const dial = async (contact: Ticket['contacts'][number]): Promise<[string, boolean]> => [
      contact.key,
      await network.dial(identityOf(contact.key).peerId, addressesOf(contact)),
    ]
    const dials = new Map(contacts.map((contact) => [contact.key, dial(contact)]))
    while (dials.size > 0) {
      const [key, isConnected] = await Promise.race(dials.values())
      dials.delete(key)
      try {
        if (isConnected) return await applyTo(team, key, ticket, application, signal)
      } catch (error) {
        if (FINAL_REFUSALS.some((code) => code === codeOf(error)) || codeOf(error) === 'upgrade_needed')
          throw error
        if (error instanceof RookeryError) failure = error
      }
      signal.throwIfAborted()
    }
    if (env.monotonic() - startedAt > LIMITS.teamWriteMs) break
    await sleep(backoff.nextMs(), signal)
  }
  const addresses = contacts.flatMap((contact) => contact.addresses).join(', ')
  const aside = network.inspect().swarmKey
    ? ' Nor would it answer if the team has another swarm key, or none.'
    : ''
  throw (
    failure ??
    new RookeryError(
      'unreachable',
      `No member of the team answers at the ticket's addresses (${addresses || 'it has none'}). Check that one is running. On another machine it needs --lan, --listen or a relay, and then a new ticket.${aside}`,
    )
  )
}

async function applyTo(
  team: TeamService,
  key: string,
  ticket: Ticket,
  application: Application,
  signal: AbortSignal,
): Promise<Replica<TeamRules>> {
  const { storage, core } = team
  const { streams } = core.network
  const { isAdmitted, refusal } = await within(2 * LIMITS.teamWriteMs, signal, (either) =>
    greet(streams, key, { team: ticket.team, application }, either),
  )
  if (refusal) throw new RookeryError(refusal.code, refusal.message)
  if (!isAdmitted) throw new Error('that node is no longer in the team')

  // Nothing counts as saved until all of it agrees with the ticket.
  let snapshot: { replica: Replica<TeamRules>; run: Run; hash: string } | undefined
  const later: Parameters<typeof storage.addRun>[] = []
  const destination: Destination = {
    storage,
    isBehind: () => !snapshot,
    replace(replica, run, hash): void {
      snapshot = { replica, run, hash }
    },
    accept(given): void {
      const run = snapshot?.replica.check(given)
      if (run && snapshot) later.push([run, snapshot.replica.apply(run)])
    },
  }
  await storage.erase()
  const ask = { team: ticket.team, isLive: false }
  await streams.open(
    identityOf(key).peerId,
    RECORD_PROTOCOL,
    (frames) => fetchRecord(frames, ask, destination),
    signal,
  )
  if (!snapshot?.replica.rules.members.get(application.key)) throw new Error('the record did not come')
  checkAnchor(snapshot.replica, ticket)
  storage.finishSnapshot(snapshot.replica, snapshot.run, snapshot.hash, false)
  for (const [run, applied] of later) storage.addRun(run, applied)
  return snapshot.replica
}

/** The keys of a past committee could sign another history. This one must lead through the committee that made the ticket. */
function checkAnchor(replica: Replica<TeamRules>, { anchor }: Ticket): void {
  const { head, committees } = replica
  if (head.epoch > anchor.epoch) return
  const [seats, header] = [committees.seatsOf(anchor.committee), replica.headerAt(anchor.position)]
  const agrees =
    head.epoch === anchor.epoch &&
    head.position >= anchor.position &&
    shortHashOfSeats(seats ?? []) === anchor.seats &&
    (!header || hashOf(header).startsWith(anchor.hash))
  if (!agrees) throw invalidRecord("That member's record does not hold the block that the ticket names.")
}
