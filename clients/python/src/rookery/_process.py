"""The `rookery rpc` process, as lines in and out. No task reads them, so no cancellation can stop that."""

from __future__ import annotations

import asyncio
import json
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, cast

from ._errors import RookeryError, log

STDIN, STDOUT, STDERR = range(3)

_running: weakref.WeakSet[Process] = weakref.WeakSet()


class Process(asyncio.SubprocessProtocol):
    def __init__(self, on_message: Callable[[Any], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_message = on_message
        self._parent = os.getpid()
        self._unsent: list[str] = []
        self._unfinished: dict[int, list[bytes]] = {STDOUT: [], STDERR: []}
        self._failure: RookeryError | None = None
        # The result is the error for calls that are left unanswered.
        self.ended: asyncio.Future[RookeryError] = self._loop.create_future()

    async def start(self, command: Sequence[str]) -> None:
        try:
            # In a session of its own, it is not hit by Ctrl-C, and so outlasts this program's clean-up.
            self._transport, _ = await self._loop.subprocess_exec(
                lambda: self, *command, start_new_session=True
            )
        except OSError as error:
            advice = "Install Rookery with npm, or give its path as `command` or in ROOKERY_COMMAND."
            raise RookeryError(
                "not_running", f"Cannot run {command[0]}: {error.strerror}. {advice}"
            ) from error
        self._input = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(STDIN))
        _running.add(self)

    @property
    def is_inherited(self) -> bool:
        """Whether this program is a fork of the one that started it."""
        return os.getpid() != self._parent

    @property
    def takes_input(self) -> bool:
        return not self._input.is_closing()

    def write(self, line: str) -> None:
        """The lines of one turn go together, so that they can share a block of the team's record."""
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(line + "\n")

    def end_input(self) -> None:
        self._flush()
        self._input.close()

    def _flush(self) -> None:
        if self.takes_input:
            self._input.write("".join(self._unsent).encode())
        self._unsent.clear()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        pieces = self._unfinished[fd]
        for end in ends:
            line = b"".join([*pieces, end])
            pieces.clear()
            if fd == STDOUT:
                self._on_message(json.loads(line))
            else:
                self._report(line.decode(errors="replace"))
        pieces.append(rest)

    def _report(self, line: str) -> None:
        """Under `--json`, a line of standard error is a warning or the reason why the command ends."""
        try:
            report = json.loads(line)
            if "error" in report:
                self._failure = RookeryError(report["error"]["code"], report["error"]["message"])
            else:
                log.warning("%s", report["warning"]["message"])
        except (ValueError, LookupError, TypeError):
            log.warning("%s", line)

    def connection_lost(self, exc: Exception | None) -> None:
        message = f'"rookery rpc" has ended with status {self._transport.get_returncode()}.'
        self._transport.close()
        self.ended.set_result(self._failure or RookeryError("not_running", message))


def _let_go_after_fork() -> None:
    """A fork that held the input open would keep the leases of a program that has died."""
    for process in _running:
        if process.takes_input:
            with open(os.devnull, "wb") as nothing:
                os.dup2(nothing.fileno(), process._input.get_extra_info("pipe").fileno(), inheritable=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_after_fork)
