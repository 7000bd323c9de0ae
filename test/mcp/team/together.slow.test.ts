import { join } from 'node:path'
import { expect, it } from 'vitest'
import { idIn, machine } from '../../support/mcp-team.js'

it.each(['1.x', '2.x'])(
  'lets three clients of SDK %s work together, and outlive one of them',
  async (sdk) => {
    const { enter, owner, project } = machine()
    const [alice, bob, third] = await Promise.all(
      ['alice', 'bob', undefined].map((name) => enter(name, [], { sdk })),
    )
    expect(third.handle).toMatch(/^[a-z]{3,9}$/)
    const [team] = await owner('team', 'show')
    expect(team.members.map(({ handle }) => handle).sort()).toEqual(
      ['alice', 'bob', 'owner', third.handle].sort(),
    )
    expect(team.committee).toEqual(['owner'])

    await bob('set_status', { text: 'reading the parser' })
    await expect.poll(() => alice('status')).toContain('@bob online; says untrusted: "reading the parser"')
    await alice('post', { text: 'Plan: parser, then tests.' })
    expect(await third.hears(/Plan/)).toMatch(
      /^general\/\w{8} .* verified @alice, untrusted: "Plan: parser, then tests."$/,
    )

    const parser = idIn(await alice('add_task', { title: 'Parser', description: 'Write src/parser.ts' }))
    const tests = idIn(await alice('add_task', { title: 'Tests', after: [parser] }))
    const claims = await Promise.all([bob('take_task'), third('take_task')])
    expect(claims.map((text) => text.includes('It is yours')).sort()).toEqual([false, true])
    const [doomed, heir] = claims[0].includes('It is yours') ? [bob, third] : [third, bob]
    expect(claims.join()).toContain('Write src/parser.ts')
    await expect(heir('take_task', { id: tests })).rejects.toThrow(/task_waiting.*team_take_task/)

    await doomed('reserve_paths', { paths: ['./src/parser.ts'], reason: 'writing it' })
    for (const path of ['src//parser.ts', 'src\\parser.ts', join(project, 'src/parser.ts'), 'src/**'])
      await expect(heir('reserve_paths', { paths: [path] })).rejects.toThrow(
        `@${doomed.handle} holds src/parser.ts, for untrusted: "writing it"`,
      )

    const asking = heir('ask', { to: 'alice', text: 'Tabs or spaces?' })
    await alice('mail', { replyTo: idIn(await alice.hears(/asks you.*Tabs or spaces/)), text: 'Spaces.' })
    expect(await asking).toContain('verified @alice replies to you, untrusted: "Spaces."')

    await expect.poll(() => alice('status')).toContain(`@${third.handle} online`)
    const poll = idIn(
      await alice('open_poll', { question: 'Which runner?', options: ['vitest', 'node:test'] }),
    )
    await alice('vote', { id: poll, choice: 'Vitest' })
    await doomed('vote', { id: idIn(await doomed.hears(/Which runner/)), choice: 'node:test' })
    await heir('vote', { id: poll, choice: 'vitest' })
    expect(await alice.hears(/^poll_\w+ closed/)).toContain('"vitest" wins with 2 of 3 votes')

    doomed.kill()
    await expect.poll(() => alice('status')).toContain(`@${doomed.handle} offline`)
    await heir.hears(new RegExp(`^${parser} open`))
    expect(await heir('take_task')).toContain(`An attempt by @${doomed.handle} has ended as expired`)
    expect(await heir('reserve_paths', { paths: ['src'], waitSeconds: 45 })).toContain('Reserved src.')
    expect(await heir('finish_task', { id: parser, result: 'It exports parse().' })).toContain(
      'You still reserve src',
    )
    expect(await alice.hears(new RegExp(`^${parser} completed`))).toContain('It exports parse().')
    expect(await alice('take_task')).toMatch(
      new RegExp(`^${tests} claimed.*After ${parser}.*It exports parse`, 's'),
    )
  },
)
