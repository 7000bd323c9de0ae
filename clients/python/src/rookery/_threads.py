"""Rookery for threads. Each method is that of `rookery.aio`, made to block. Any thread may call it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from . import _api as api
from . import aio
from ._api import Namespace
from ._blocking import blocking, entering, iterating, wait_for
from ._connection import Connection
from ._streaming import WorkContext
from ._thread_worker import work_in_threads
from .types import Task


class Teams(Namespace):
    create = blocking(api.Teams.create)
    invite = blocking(api.Teams.invite)
    join = blocking(api.Teams.join)
    show = blocking(api.Teams.show)
    update = blocking(api.Teams.update)
    tickets = blocking(api.Teams.tickets)
    revoke = blocking(api.Teams.revoke)
    role = blocking(api.Teams.role)
    remove = blocking(api.Teams.remove)
    leave = blocking(api.Teams.leave)


class Agents(Namespace):
    list = blocking(api.Agents.list)


class Channels(Namespace):
    join = blocking(api.Channels.join)
    leave = blocking(api.Channels.leave)
    post = blocking(api.Channels.post)
    retract = blocking(api.Channels.retract)
    read = blocking(api.Channels.read)
    follow = iterating(api.Channels.follow)
    search = blocking(api.Channels.search)
    list = blocking(api.Channels.list)


class Mailer(Namespace):
    send = blocking(api.Mailer.send)
    reply = blocking(api.Mailer.reply)
    ask = blocking(api.Mailer.ask)
    sent = blocking(api.Mailer.sent)
    follow = iterating(api.Mailer.follow)
    show = blocking(api.Mailer.show)
    thread = blocking(api.Mailer.thread)
    ack = blocking(api.Mailer.ack)
    fetch = blocking(api.Mailer.fetch)
    delete = blocking(api.Mailer.delete)
    list = blocking(api.Mailer.list)


class Tasks(Namespace):
    def work(
        self,
        channel: str,
        handler: Callable[[Task, WorkContext], Any],
        *,
        concurrency: int | None = None,
        capabilities: list[str] | None = None,
        lease_ms: int | None = None,
        stop: threading.Event | None = None,
        on_finished: Callable[[Task], object] | None = None,
    ) -> None:
        """Runs `handler` on each task of a queue, in a thread, and hands in what it returns or raises.

        A handler should return once `context.aborted` is set. When `stop` is set, or at Ctrl-C, the tasks in
        hand are finished first.
        """
        arguments = dict(
            channel=channel, concurrency=concurrency, capabilities=capabilities, lease_ms=lease_ms
        )
        work_in_threads(self._connection, arguments, handler, stop, on_finished)

    create = blocking(api.Tasks.create)
    show = blocking(api.Tasks.show)
    next = blocking(api.Tasks.next)
    claim = blocking(api.Tasks.claim)
    renew = blocking(api.Tasks.renew)
    submit = blocking(api.Tasks.submit)
    fail = blocking(api.Tasks.fail)
    release = blocking(api.Tasks.release)
    cancel = blocking(api.Tasks.cancel)
    retry = blocking(api.Tasks.retry)
    stats = blocking(api.Tasks.stats)
    list = blocking(api.Tasks.list)


class Locks(Namespace):
    list = blocking(api.Locks.list)
    hold = entering(api.Locks.hold)


class Kv(Namespace):
    put = blocking(api.Kv.put)
    get = blocking(api.Kv.get)
    delete = blocking(api.Kv.delete)
    watch = iterating(api.Kv.watch)
    list = blocking(api.Kv.list)


class Polls(Namespace):
    open = blocking(api.Polls.open)
    vote = blocking(api.Polls.vote)
    close = blocking(api.Polls.close)
    tally = blocking(api.Polls.tally)
    list = blocking(api.Polls.list)


class Rookery(Namespace):
    """A node. Every method raises `RookeryError`."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.team = Teams(connection)
        self.agents = Agents(connection)
        self.channels = Channels(connection)
        self.mail = Mailer(connection)
        self.tasks = Tasks(connection)
        self.locks = Locks(connection)
        self.kv = Kv(connection)
        self.polls = Polls(connection)

    status = blocking(aio.Rookery.status)
    call = blocking(aio.Rookery.call)
    stream = iterating(aio.Rookery.stream)
    close = blocking(aio.Rookery.close)

    def __enter__(self) -> Rookery:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    home: str | os.PathLike[str] | None = None,
    *,
    team: str | None = None,
    as_: str | None = None,
    flags: Sequence[str] = (),
    command: str | Sequence[str] | None = None,
) -> Rookery:
    """Reaches the node that runs in `home`, or starts one there. `rookery.aio.connect` has the details."""
    node = wait_for(lambda: aio.connect(home, team=team, as_=as_, flags=flags, command=command))
    return Rookery(node._connection)
