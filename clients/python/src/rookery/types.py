"""What the methods return: the node's JSON, under its own names. Times are milliseconds since 1970.

Python 3.10 cannot mark single keys as optional, so those of a type are in a second class.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict

TaskStatus = Literal["open", "claimed", "expired", "completed", "conflict", "waiting", "failed", "cancelled"]


class _Envelope(TypedDict):
    id: str
    channel: str
    sender: str
    type: str
    sequence: int
    timestamp: int
    payload: Any
    checksum: str
    signature: str


class Envelope(_Envelope, total=False):
    replyToId: str
    encrypted: bool


class _Entry(TypedDict):
    envelope: Envelope
    senderPublicKey: str
    storedSeq: int


class Entry(_Entry, total=False):
    retracts: dict[str, str]
    replaces: str
    replacedBy: Entry


class _ChannelStatus(TypedDict):
    name: str
    joined: bool
    count: int
    digest: str
    peers: int
    lastSync: int | None


class ChannelStatus(_ChannelStatus, total=False):
    keepMs: int
    allow: list[str]


class _Agent(TypedDict):
    handle: str | None
    did: str
    agentId: str
    capabilities: list[str]
    status: str
    online: bool
    lastSeen: int | None


class Agent(_Agent, total=False):
    services: list[dict[str, Any]]


class TeamMember(Agent):
    admin: bool
    eligible: bool


class TeamHealth(TypedDict):
    id: str
    name: str
    handle: str
    leader: str | None
    committee: list[str]
    survives: int
    position: int
    lag: int
    epoch: int


class Team(TeamHealth):
    members: list[TeamMember]
    rules: int
    stateHash: str


class FoundedTeam(Team):
    recoveryFile: str


class _Invitation(TypedDict):
    id: str
    issuer: str
    admin: bool
    committee: bool
    usesLeft: int
    expiresAt: int


class Invitation(_Invitation, total=False):
    replaces: str


class Ticket(Invitation):
    ticket: str
    localOnly: bool


class _Status(TypedDict):
    agentId: str
    did: str
    peerId: str
    publicKey: str
    home: str
    pid: int
    network: str
    addresses: list[str]
    localOnly: bool
    store: dict[str, int]
    peers: int
    channels: list[ChannelStatus]
    refused: dict[str, int]


class Status(_Status, total=False):
    version: str
    team: TeamHealth
    exclusion: str


# `from` is a keyword, so it cannot be declared in a class.
_Sender = TypedDict("_Sender", {"from": str})


class Mail(_Sender):
    id: str
    cursor: int
    to: str
    subject: str | None
    content: Any
    contentType: str
    threadId: str
    parentId: str | None
    senderAlias: str | None
    meta: dict[str, Any]
    sentAt: str
    receivedAt: int
    verified: bool
    encrypted: bool
    level: int
    owner: dict[str, Any] | None
    hops: list[dict[str, Any]]
    wrapped: list[dict[str, Any]]
    attachments: list[dict[str, Any]]
    brokenPromises: list[str]
    unread: bool


class _SentMail(TypedDict):
    id: str
    to: str
    subject: str | None
    threadId: str
    state: Literal["queued", "held", "delivered", "failed"]
    sentAt: int
    expiresAt: int


class SentMail(_SentMail, total=False):
    level: int
    content: Any
    filenames: list[str]
    deleted: bool
    transport: str
    reason: str
    message: str


class _TaskAttempt(TypedDict):
    generation: int
    worker: str
    startedAt: int
    outcome: Literal["running", "completed", "failed", "expired", "released", "cancelled"]


class TaskAttempt(_TaskAttempt, total=False):
    endedAt: int
    error: str


class _Task(TypedDict):
    id: str
    channel: str
    title: str
    description: str
    requiredCapabilities: list[str]
    timeoutMs: int
    reward: str | None
    creatorId: str
    createdAt: int
    repeatable: bool
    status: TaskStatus
    generation: int
    final: bool


class Task(_Task, total=False):
    input: Any
    key: str
    after: list[str]
    priority: int
    maxAttempts: int
    attempts: list[TaskAttempt]
    notBefore: int
    claimedBy: str
    claimedAt: int
    leaseEndsAt: int
    progress: Any
    resultPayload: Any
    completedAt: int
    error: str


class QueueStats(TypedDict):
    channel: str
    open: int
    waiting: int
    claimed: int
    completed: int
    failed: int
    expired: int
    cancelled: int


class Lock(TypedDict):
    name: str
    holder: str
    owner: str
    token: int
    reason: str | None
    since: int
    until: int


class KvEntry(TypedDict):
    key: str
    value: Any
    version: int
    by: str
    at: int


class KvChange(KvEntry):
    deleted: bool


class Outcome(TypedDict):
    valid: bool
    winner: int | None
    reason: str


class PollSummary(TypedDict):
    pollId: str
    channel: str
    creator: str
    title: str
    options: list[str]
    status: Literal["open", "closed", "conflict"]
    closedBy: str | None
    deadlineAt: int | None
    counts: list[int]
    distinctVoters: int
    quorumMet: bool
    outcome: Outcome
    root: str
    tallyId: str | None
    final: bool
    advisory: bool


class Tally(PollSummary):
    ballots: list[dict[str, Any]]


class CastBallot(TypedDict):
    pollId: str
    ballotId: str
    state: Literal["pending", "counted"]
