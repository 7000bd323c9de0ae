// Which URLs and addresses mail may be sent to.
import { describe, expect, it } from 'vitest'
import { isPublic } from '../../../../src/core/http/outbound.js'
import { claimOf, mayLeadTo } from '../../../../src/features/mail/http/addresses.js'
import { aliasOf } from '../../../../src/protocol/alf/alias.js'
import { demandKeyOf } from '../../../../src/protocol/alf/did.js'

it('tells public addresses from the others', () => {
  const others = ['127.0.0.1', '10.1.2.3', '169.254.1.1', '::1', '::ffff:192.168.0.1', 'fe80::1', 'fd00::1']
  expect([...others, '203.0.114.1', '2a00::1'].filter(isPublic)).toEqual(['203.0.114.1', '2a00::1'])
})

it('derives an alias as the specification does', () => {
  const { publicKey } = demandKeyOf('did:key:z6Mku6szmT2gtPRJJ83wC67xrzvqqh2nQHw1VgfSD1ZXfdLJ')
  expect(aliasOf(publicKey, 'relay.example')).toBe('nfb63c6etkpfo2amx4wg')
})

describe('a URL from a peer', () => {
  it.each([
    'file:///etc/passwd',
    'ftp://example.com/',
    'http://user:secret@example.com/',
    `http://example.com/${'x'.repeat(2048)}`,
    'example.com',
    7,
  ])('is ignored: %#', (url) => {
    expect(claimOf(url, { address: '8.8.8.8' })).toBeUndefined()
  })

  it("means the sender's machine where it says loopback", () => {
    for (const host of ['localhost', '127.0.0.1', '[::1]', '0x7f.1'])
      expect(claimOf(`http://${host}:7295/inbox`, { address: '10.0.0.5' }).url).toBe(
        'http://10.0.0.5:7295/inbox',
      )
  })

  it('leads only to a public address, or back to the sender', () => {
    const addresses = [
      '8.8.4.4',
      '10.0.0.5',
      '10.0.0.6',
      '127.0.0.1',
      '169.254.0.1',
      '::ffff:10.0.0.6',
      'fd00::1',
    ]
    const allowed = (address) => addresses.filter((each) => mayLeadTo({ address }, each))
    expect(allowed('10.0.0.5')).toEqual(['8.8.4.4', '10.0.0.5'])
    expect(allowed(undefined)).toEqual(['8.8.4.4'])
  })
})
