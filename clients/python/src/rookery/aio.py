"""Rookery for asyncio."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from typing import Any

from . import _api as api
from ._connection import Connection
from ._errors import RookeryError
from ._streaming import HeldLock, Stream, WorkContext
from .types import Status

__all__ = ["HeldLock", "Rookery", "RookeryError", "Stream", "WorkContext", "connect"]


class Rookery(api.Namespace):
    """A node. Every method raises `RookeryError`."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.team = api.Teams(connection)
        self.agents = api.Agents(connection)
        self.channels = api.Channels(connection)
        self.mail = api.Mailer(connection)
        self.tasks = api.Tasks(connection)
        self.locks = api.Locks(connection)
        self.kv = api.Kv(connection)
        self.polls = api.Polls(connection)

    async def status(self) -> Status:
        return await self._connection.call("status", {})

    async def call(self, method: str, /, **params: Any) -> Any:
        """Calls any method of `rookery rpc` that has one result, such as `groups.create`."""
        return await self._connection.call(method, params)

    def stream(self, method: str, /, **params: Any) -> Stream[Any]:
        """Calls any method of `rookery rpc` that sends items, such as `groups.follow`."""
        return Stream(self._connection, method, params)

    async def close(self) -> None:
        """Ends the calls and releases the locks. It stops the node only if `connect` started that."""
        await self._connection.close()

    async def __aenter__(self) -> Rookery:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def connect(
    home: str | os.PathLike[str] | None = None,
    *,
    team: str | None = None,
    as_: str | None = None,
    flags: Sequence[str] = (),
    command: str | Sequence[str] | None = None,
) -> Rookery:
    """Reaches the node that runs in `home`, or starts one there.

    With `team`, the program instead joins that team on this machine, under the handle `as_`. `flags` are
    further flags of `rookery rpc`. `command` runs Rookery: by default ROOKERY_COMMAND, or `rookery`.
    """
    command = command or os.environ.get("ROOKERY_COMMAND") or "rookery"
    program, *before = [command] if isinstance(command, str) else command
    given = {"home": home, "team": team, "as": as_}
    options = [f"--{name}={os.fspath(value)}" for name, value in given.items() if value is not None]
    connection = Connection()
    await connection.start([shutil.which(program) or program, *before, "rpc", "--json", *options, *flags])
    node = Rookery(connection)
    try:
        await node.status()
    except BaseException:
        await node.close()
        raise
    return node
