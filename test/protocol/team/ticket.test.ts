import { describe, expect, it } from 'vitest'
import { hashOf } from '../../../src/protocol/record/block.js'
import { requestsIn, signRequest } from '../../../src/protocol/record/request.js'
import { signApplication } from '../../../src/protocol/team/invitations.js'
import { TeamRules } from '../../../src/protocol/team/rules.js'
import { anchorOf, encodeTicket, parseTicket } from '../../../src/protocol/team/ticket.js'
import { keyOf, seedOf } from '../../support/fixtures.js'
import { after, FIRST, FOUNDING, keyFor } from '../../support/record.js'

const TEAM = hashOf(FIRST)
const publicKey = (name) => keyFor(name).identity.publicKey

describe('a ticket’s word', () => {
  const contents = {
    team: TEAM,
    seed: seedOf('ticket'),
    anchor: anchorOf(FIRST),
    needsSwarmKey: true,
    contacts: [
      { key: publicKey('a'), addresses: ['/ip4/192.0.2.1/tcp/1', '/dns4/example.org/tcp/2'] },
      { key: publicKey('b'), addresses: [] },
    ],
  }
  const word = encodeTicket(contents)

  it('gives back what it holds, however it was pasted', () => {
    for (const pasted of [word, ` "${word.toUpperCase()}"\n`, word.replace(/.{60}/g, '$& \\\r\n> \u200b')])
      expect(parseTicket(pasted)).toEqual(contents)
  })

  it('is refused if it is cut short, or one character is wrong', () => {
    for (let at = 0; at < word.length; at += 7) {
      const mistyped = word.slice(0, at) + (word[at] === 'a' ? 'b' : 'a') + word.slice(at + 1)
      for (const pasted of [mistyped, word.slice(0, at)])
        expect(() => parseTicket(pasted)).toThrow('mistyped')
    }
  })
})

describe('a ticket in the record', () => {
  const ticket = keyOf('ticket')
  const application = (name, team = TEAM) => ({
    op: 'join',
    ...signApplication(team, ticket, keyFor(name), { handle: name, capabilities: [] }),
  })

  /** `apply` puts one operation of the founder in a block, and gives the code of its refusal or else `ok`. */
  function invited(terms = {}) {
    const rules = new TeamRules()
    let head = FIRST
    rules.apply(head, requestsIn(FOUNDING.blocks[0]))
    function apply(operation, time = 0) {
      head = { ...after(head).header, time }
      const sequence = rules.nextSequenceOf(publicKey('a'))
      rules.apply(head, [
        signRequest(keyFor('a'), { team: TEAM, epoch: 0, sequence, deadline: time, operations: [operation] }),
      ])
      return rules.accountOf(publicKey('a')).results[0]?.refused ?? 'ok'
    }
    const usual = { admin: false, committee: false, uses: 1, lifeMs: 1000, replaces: null }
    apply({ op: 'invite', ticket: ticket.identity.publicKey, ...usual, ...terms })
    return { rules, apply }
  }

  it('admits as many as it has uses, with its roles, and a repeat spends none', () => {
    const { rules, apply } = invited({ uses: 2, committee: true })
    expect([...'bbcd'].map((name) => apply(application(name)))).toEqual(['ok', 'ok', 'ok', 'ticket_spent'])
    expect(rules.members.get(publicKey('c'))).toMatchObject({ admin: false, committee: true })
  })

  it('cannot be turned to another key, name or team by whoever passes it on', () => {
    const { apply } = invited()
    const forged = [
      { ...application('b'), key: publicKey('c') },
      { ...application('b'), handle: 'c' },
      application('b', '0'.repeat(64)),
    ]
    expect(forged.map((each) => apply(each))).toEqual(Array(3).fill('invalid_ticket'))
    expect(apply(application('b'))).toBe('ok')
  })

  it('ends by the blocks’ time', () => {
    const { apply } = invited({ uses: 2 })
    expect([apply(application('b'), 999), apply(application('c'), 1000)]).toEqual(['ok', 'ticket_expired'])
  })

  it('does not bring back a member that was removed', () => {
    const { apply } = invited({ uses: 2 })
    apply(application('b'))
    apply({ op: 'remove', key: publicKey('b') })
    expect(apply(application('b'))).toBe('ticket_spent')
  })
})
