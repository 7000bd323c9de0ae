import { expect, it } from 'vitest'
import { isPublic } from '../../../src/core/http/outbound.js'
import { hookIdOf, hookSpecSchema, matchOf, signatureOf } from '../../../src/protocol/swarmrelay/hook.js'
import { describeVectors } from '../../support/vectors.js'

describeVectors('swarmrelay/hooks.json', ({ specs, addresses, hmac, matches }) => {
  const { agentId } = matches[0].context

  it('reads the hooks that the reference takes, with their ids', () => {
    for (const { input, hook, hookId } of specs.filter(({ ok }) => ok)) {
      expect(hookSpecSchema.parse(input)).toEqual(hook)
      expect(hookIdOf(agentId, hook.url)).toBe(hookId)
    }
  })

  it('refuses the others, but for loopback and for the names that a mesh allows', () => {
    const taken = specs.filter(({ ok, input }) => !ok && hookSpecSchema.safeParse(input).success)
    expect(taken.map(({ input }) => input)).toMatchObject([
      { url: 'https://2130706433/' },
      { url: 'https://localhost/' },
      { channels: ['General'] },
      { types: ['e2ee_blob'] },
    ])
  })

  it.each(addresses)('judges $address', ({ address, verdict }) => {
    expect(isPublic(address)).toBe(verdict === 'public')
  })

  it.each(hmac)('signs as in $name', ({ rawBody, secret, header, valid }) => {
    expect(signatureOf(rawBody, secret) === header).toBe(valid)
  })

  // On a mesh a channel is private by its name, and whoever stores it is in it.
  const possible = matches.filter(({ context }) => context.agentIsMember || !context.channelIsPrivate)
  it.each(possible)('matches as in $name', ({ hook, envelope, context, result }) => {
    const renamed = (name) => (context.channelIsPrivate && name !== '*' ? `dm-${name}` : name)
    const spec = { ...hook, channels: hook.channels.map(renamed) }
    expect(matchOf(spec, { ...envelope, channel: renamed(envelope.channel) }, agentId) ?? null).toEqual(
      result,
    )
  })
})
