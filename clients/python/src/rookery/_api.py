"""The methods and their types, for asyncio. Each only passes its arguments on, and the node checks them.

A method named `list` comes last in its class, since it hides the type of that name from what follows.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal

from ._connection import Connection
from ._streaming import Event, HeldLock, Stream, WorkContext, holding, working
from .types import (
    Agent,
    CastBallot,
    ChannelStatus,
    Entry,
    FoundedTeam,
    Invitation,
    KvChange,
    KvEntry,
    Lock,
    Mail,
    PollSummary,
    QueueStats,
    SentMail,
    Tally,
    Task,
    TaskStatus,
    Team,
    Ticket,
)


class Namespace:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection


class Teams(Namespace):
    async def create(
        self,
        name: str,
        *,
        as_: str,
        capabilities: list[str] | None = None,
        recovery_file: str | None = None,
        yes: bool | None = None,
    ) -> FoundedTeam:
        """Founds a team, with this agent as its admin under the handle `as_`."""
        return await self._connection.call("team.create", locals())

    async def invite(
        self,
        *,
        committee: bool | None = None,
        admin: bool | None = None,
        uses: int | None = None,
        expires_ms: int | None = None,
        replace: str | None = None,
    ) -> Ticket:
        return await self._connection.call("team.invite", locals())

    async def join(
        self, ticket: str, *, as_: str, capabilities: list[str] | None = None, yes: bool | None = None
    ) -> Team:
        return await self._connection.call("team.join", locals())

    async def show(self) -> Team:
        return await self._connection.call("team.show", locals())

    async def update(
        self, *, as_: str | None = None, capabilities: list[str] | None = None, status: str | None = None
    ) -> Team:
        """Changes what this member says of itself."""
        return await self._connection.call("team.update", locals())

    async def tickets(self) -> list[Invitation]:
        return await self._connection.call("team.tickets", locals())

    async def revoke(self, ticket: str) -> dict[str, str]:
        return await self._connection.call("team.revoke", locals())

    async def role(self, agent: str, *, admin: bool | None = None, committee: bool | None = None) -> Team:
        return await self._connection.call("team.role", locals())

    async def remove(self, agent: str) -> Team:
        return await self._connection.call("team.remove", locals())

    async def leave(self, *, force: bool | None = None) -> Team:
        return await self._connection.call("team.leave", locals())


class Agents(Namespace):
    async def list(self, *, capability: str | None = None, online: bool | None = None) -> list[Agent]:
        return await self._connection.call("agents.list", locals())


class Channels(Namespace):
    async def join(
        self,
        channel: str,
        *,
        keep_ms: int | Literal[False] | None = None,
        allow: list[str] | Literal[False] | None = None,
    ) -> ChannelStatus:
        """Starts receiving the channel, with all its history."""
        return await self._connection.call("channels.join", locals())

    async def leave(self, channel: str) -> ChannelStatus:
        return await self._connection.call("channels.leave", locals())

    async def post(
        self,
        channel: str,
        payload: Any,
        *,
        type: str | None = None,
        reply_to: str | None = None,
        replaces: str | None = None,
    ) -> Entry:
        """Signs any JSON value, and returns once it is on disk."""
        return await self._connection.call("channels.post", locals())

    async def retract(self, channel: str, id: str) -> Entry:
        return await self._connection.call("channels.retract", locals())

    async def read(self, channel: str, *, after: int | None = None, limit: int | None = None) -> list[Entry]:
        """The entries after the `storedSeq` `after`, or else the newest, oldest first."""
        return await self._connection.call("channels.read", locals())

    def follow(self, channel: str, *, after: int | None = None) -> Stream[Entry]:
        """Entries as they are stored. With `after=0`, all history comes first."""
        return Stream(self._connection, "channels.follow", locals())

    async def search(self, text: str, *, channel: str | None = None, limit: int | None = None) -> list[Entry]:
        return await self._connection.call("channels.search", locals())

    async def list(self, *, all: bool | None = None) -> list[ChannelStatus]:
        return await self._connection.call("channels.list", locals())


class Mailer(Namespace):
    async def send(
        self,
        to: str,
        content: Any,
        *,
        subject: str | None = None,
        content_type: str | None = None,
        attachments: list[dict[str, Any]] | None = None,
        meta: dict[str, Any] | None = None,
        level: int | None = None,
        ttl_ms: int | None = None,
        route: list[str] | None = None,
        url: str | None = None,
        wait_ms: int | None = None,
    ) -> SentMail:
        """Returns once the mail is in the outbox. With `wait_ms`, it waits for that to be sent."""
        return await self._connection.call("mail.send", locals())

    async def reply(
        self,
        id: str,
        content: Any,
        *,
        subject: str | None = None,
        content_type: str | None = None,
        attachments: list[dict[str, Any]] | None = None,
        meta: dict[str, Any] | None = None,
        level: int | None = None,
        ttl_ms: int | None = None,
        route: list[str] | None = None,
        url: str | None = None,
        wait_ms: int | None = None,
        to_author: bool | None = None,
    ) -> SentMail:
        return await self._connection.call("mail.reply", locals())

    async def ask(
        self,
        to: str,
        content: Any,
        *,
        subject: str | None = None,
        content_type: str | None = None,
        attachments: list[dict[str, Any]] | None = None,
        meta: dict[str, Any] | None = None,
        level: int | None = None,
        ttl_ms: int | None = None,
        route: list[str] | None = None,
        url: str | None = None,
        wait_ms: int | None = None,
    ) -> Mail:
        """Sends a mail, and returns its first reply. It raises `timeout` after `wait_ms`."""
        return await self._connection.call("mail.ask", locals())

    async def sent(self, id: str, *, wait_ms: int | None = None) -> SentMail:
        return await self._connection.call("mail.sent", locals())

    def follow(self, *, after: int | None = None, unread: bool | None = None) -> Stream[Mail]:
        """The mail that is there, and then mail as it arrives."""
        return Stream(self._connection, "mail.follow", locals())

    async def show(self, id: str) -> Mail:
        return await self._connection.call("mail.show", locals())

    async def thread(self, id: str) -> list[Mail | SentMail]:
        return await self._connection.call("mail.thread", locals())

    async def ack(self, id: str) -> Mail:
        """Marks a mail as read."""
        return await self._connection.call("mail.ack", locals())

    async def fetch(self, id: str, *, filename: str | None = None, allow_private: bool | None = None) -> Mail:
        """Fetches its attachments by reference."""
        return await self._connection.call("mail.fetch", locals())

    async def delete(self, id: str) -> dict[str, int]:
        return await self._connection.call("mail.delete", locals())

    async def list(
        self,
        *,
        unread: bool | None = None,
        after: int | None = None,
        limit: int | None = None,
        from_: str | None = None,
        thread: str | None = None,
        search: str | None = None,
        older_than_ms: int | None = None,
    ) -> list[Mail]:
        return await self._connection.call("mail.list", locals())


class Tasks(Namespace):
    async def work(
        self,
        channel: str,
        handler: Callable[[Task, WorkContext], Awaitable[Any]],
        *,
        concurrency: int | None = None,
        capabilities: list[str] | None = None,
        lease_ms: int | None = None,
        stop: Event | None = None,
        on_finished: Callable[[Task], object] | None = None,
    ) -> None:
        """Runs `handler` on each task of a queue, and hands in what it returns or raises.

        A handler is cancelled if its task is, or if the lease is lost. When `stop` is set, or this call is
        cancelled, the tasks in hand are finished first. Cancelling it once more cancels them too.
        """
        arguments = dict(
            channel=channel, concurrency=concurrency, capabilities=capabilities, lease_ms=lease_ms
        )
        await working(self._connection, arguments, handler, stop, on_finished, can_cancel_handler=True)

    async def create(
        self,
        channel: str,
        *,
        title: str,
        description: str | None = None,
        input: Any = None,
        key: str | None = None,
        after: list[str] | None = None,
        priority: int | None = None,
        required_capabilities: list[str] | None = None,
        repeatable: bool | None = None,
        max_attempts: int | None = None,
        timeout_ms: int | None = None,
        delay_ms: int | None = None,
        backoff_ms: int | None = None,
        reward: str | None = None,
    ) -> Task:
        return await self._connection.call("tasks.create", locals())

    async def show(self, task: str, *, wait_ms: int | None = None) -> Task:
        """With `wait_ms`, waits for the task to end."""
        return await self._connection.call("tasks.show", locals())

    async def next(
        self,
        channel: str,
        *,
        capabilities: list[str] | None = None,
        lease_ms: int | None = None,
        wait_ms: int | None = None,
        owner: str | None = None,
    ) -> Task | None:
        """Claims one task, which this program must then renew and submit. `work` does all that."""
        return await self._connection.call("tasks.next", locals())

    async def claim(
        self, task: str, *, lease_ms: int | None = None, wait_ms: int | None = None, owner: str | None = None
    ) -> Task:
        return await self._connection.call("tasks.claim", locals())

    async def renew(
        self,
        task: str,
        *,
        progress: Any = None,
        lease_ms: int | None = None,
        generation: int | None = None,
        owner: str | None = None,
    ) -> Task:
        return await self._connection.call("tasks.renew", locals())

    async def submit(
        self,
        task: str,
        result: Any,
        *,
        generation: int | None = None,
        wait_ms: int | None = None,
        owner: str | None = None,
    ) -> Task:
        return await self._connection.call("tasks.submit", locals())

    async def fail(
        self,
        task: str,
        *,
        error: str,
        retry: bool | None = None,
        generation: int | None = None,
        owner: str | None = None,
    ) -> Task:
        return await self._connection.call("tasks.fail", locals())

    async def release(
        self,
        task: str,
        *,
        generation: int | None = None,
        wait_ms: int | None = None,
        owner: str | None = None,
    ) -> Task:
        return await self._connection.call("tasks.release", locals())

    async def cancel(self, task: str) -> Task:
        return await self._connection.call("tasks.cancel", locals())

    async def retry(self, task: str) -> Task:
        return await self._connection.call("tasks.retry", locals())

    async def stats(self, *, channel: str | None = None) -> list[QueueStats]:
        return await self._connection.call("tasks.stats", locals())

    async def list(
        self,
        *,
        channel: str | None = None,
        status: TaskStatus | None = None,
        capability: str | None = None,
        limit: int | None = None,
    ) -> list[Task]:
        return await self._connection.call("tasks.list", locals())


class Locks(Namespace):
    def hold(
        self,
        names: str | list[str],
        *,
        wait_ms: int | None = None,
        ttl_ms: int | None = None,
        reason: str | None = None,
        owner: str | None = None,
    ) -> AbstractAsyncContextManager[HeldLock]:
        """Holds the locks during a `with` block. It raises `lock_held` unless they are free in time."""
        return holding(self._connection, locals())

    async def list(self) -> list[Lock]:
        return await self._connection.call("locks.list", locals())


class Kv(Namespace):
    async def put(
        self, key: str, value: Any, *, if_version: int | None = None, timeout_ms: int | None = None
    ) -> KvEntry:
        """With `if_version`, it raises `version_mismatch` unless the key is at that version."""
        return await self._connection.call("kv.put", locals())

    async def get(
        self, key: str, *, stale: bool | None = None, timeout_ms: int | None = None
    ) -> KvEntry | None:
        return await self._connection.call("kv.get", locals())

    async def delete(
        self, key: str, *, if_version: int | None = None, timeout_ms: int | None = None
    ) -> KvChange:
        return await self._connection.call("kv.delete", locals())

    def watch(self, prefix: str = "", *, after: int | None = None) -> Stream[KvChange]:
        """Changes in order, from now or after the version `after`."""
        return Stream(self._connection, "kv.watch", locals())

    async def list(self, prefix: str = "", *, limit: int | None = None) -> list[KvEntry]:
        return await self._connection.call("kv.list", locals())


class Polls(Namespace):
    async def open(
        self,
        channel: str,
        *,
        title: str,
        options: list[str],
        description: str | None = None,
        voters: list[str] | None = None,
        rule: str | None = None,
        quorum: int | None = None,
        closes_in_ms: int | None = None,
        revote: Literal["first", "latest"] | None = None,
        creator_close: bool | None = None,
        ledger: str | None = None,
    ) -> PollSummary:
        return await self._connection.call("polls.open", locals())

    async def vote(self, poll: str, option: str, *, wait_ms: int | None = None) -> CastBallot:
        """`option` is the option's text."""
        return await self._connection.call("polls.vote", locals())

    async def close(self, poll: str, *, wait_ms: int | None = None) -> PollSummary:
        return await self._connection.call("polls.close", locals())

    async def tally(self, poll: str, *, at_seq: int | None = None, wait_ms: int | None = None) -> Tally:
        """With `wait_ms`, waits until there is nothing more to wait for. Then read `final`."""
        return await self._connection.call("polls.tally", locals())

    async def list(
        self,
        *,
        channel: str | None = None,
        status: Literal["open", "closed", "conflict"] | None = None,
        limit: int | None = None,
    ) -> list[PollSummary]:
        return await self._connection.call("polls.list", locals())
