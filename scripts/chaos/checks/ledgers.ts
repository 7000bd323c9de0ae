// Checks on polls and tasks. Each yields what it finds wrong.
import { isDeepStrictEqual } from 'node:util'
import type { History, NodeState } from '../history.js'

/** A ledger or voter that forgot its own words would contradict them. */
export function* noContradiction({ finals }: History, nodes: NodeState[]): Generator<string> {
  for (const [index, { tallies, tasks }] of nodes.entries()) {
    for (const { pollId, faults, equivocations } of tallies) {
      for (const { kind } of faults) yield `node ${index} finds ${kind} in poll ${pollId}`
      for (const { voter } of equivocations)
        yield `node ${index} finds that ${voter} voted twice in poll ${pollId}`
    }
    for (const { id, faults } of tasks)
      for (const { kind } of faults) yield `node ${index} finds ${kind} in ${id}`
  }
  const all = [...finals, ...nodes.flatMap(({ tallies }) => tallies.filter(({ final }) => final))]
  for (const id of new Set(all.map(({ pollId }) => pollId))) {
    const results = new Set(all.filter(({ pollId }) => pollId === id).map(({ tallyId }) => tallyId))
    if (results.size > 1) yield `poll ${id} was final with ${results.size} different tallies`
  }
}

/** A later claim starts after the earlier one's lease, unless its holder gave that up. */
export function* oneLiveClaim({ grants, releases }: History): Generator<string> {
  const inOrder = grants.toSorted((a, b) => a.generation - b.generation)
  for (const [place, earlier] of inOrder.entries()) {
    const { task, generation, leaseEndsAt } = earlier
    const isReleased = releases.some((release) => release.task === task && release.generation === generation)
    for (const later of inOrder.slice(place + 1).filter((grant) => grant.task === task)) {
      const overlaps = later.generation === generation || (!isReleased && later.claimedAt < leaseEndsAt)
      if (overlaps) yield `nodes ${earlier.node} and ${later.node} held ${task} at once`
    }
  }
}

export function* talliesAgree({ polls, counted, finals }: History, nodes: NodeState[]): Generator<string> {
  for (const { id, ledger } of polls) {
    const tallies = nodes.map((node) => node.tallies.find(({ pollId }) => pollId === id))
    const mustBeFinal = ledger !== null || finals.some(({ pollId }) => pollId === id)
    for (const [index, tally] of tallies.entries()) {
      if (!tally) yield `node ${index} lacks poll ${id}`
      else if (mustBeFinal && !tally.final) yield `poll ${id} is not final on node ${index}`
      else if (tally.pending.length > 0) yield `poll ${id} has unanswered ballots on node ${index}`
      for (const { ballot } of counted.filter(({ poll }) => poll === id)) {
        const isRecorded = tally?.ballots.some((each) => each.id === ballot && each.state !== 'rejected')
        if (!isRecorded) yield `ballot ${ballot} was counted, and is not in the tally of node ${index}`
      }
    }
    const results = new Set(tallies.flatMap((tally) => (tally ? `${tally.tallyId} ${tally.counts}` : [])))
    if (results.size > 1) yield `poll ${id} has ${results.size} different tallies`
  }
}

export function* tasksAgree({ tasks, grants, results }: History, nodes: NodeState[]): Generator<string> {
  for (const { id } of tasks) {
    const copies = nodes.map((node) => node.tasks.find((task) => task.id === id))
    const granted = Math.max(
      0,
      ...grants.filter(({ task }) => task === id).map(({ generation }) => generation),
    )
    const accepted = results.filter(({ task }) => task === id)
    for (const [index, task] of copies.entries()) {
      if (!task) yield `node ${index} lacks ${id}`
      else if (task.generation < granted) yield `node ${index} lacks a claim on ${id} that was granted`
      else if (accepted.some(({ result }) => !task.final || task.resultPayload !== result))
        yield `node ${index} lacks the accepted result of ${id}`
      else if (task.pending.length > 0) yield `${id} has unanswered requests on node ${index}`
    }
    const states = copies.flatMap((task) =>
      task ? [[task.status, task.generation, task.claimedBy, task.leaseEndsAt, task.resultPayload]] : [],
    )
    if (states.some((state) => !isDeepStrictEqual(state, states[0]))) yield `the nodes differ on ${id}`
  }
}
