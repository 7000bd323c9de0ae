"""The calls that last: those that send items, and those for which this program runs something."""

from __future__ import annotations

import asyncio
import inspect
import threading
import traceback
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic, TypeVar

from ._connection import Call, Connection
from ._errors import RookeryError, log
from .types import Task

Item = TypeVar("Item")
Event = asyncio.Event | threading.Event

# How many items the server may send before this program has taken any.
WINDOW = 64
# A thread's event cannot be awaited, so it is looked at this often.
STOP_CHECK_SECONDS = 0.05
# The node keeps less than this of an error, and an answer must fit in a line.
ERROR_LENGTH = 65_536


class Stream(Generic[Item]):
    """Items in order, from when it was made. A slow reader misses none, and holds few in memory."""

    def __init__(self, connection: Connection, method: str, arguments: Mapping[str, Any]) -> None:
        messages: asyncio.Queue[Mapping[str, Any] | None] = asyncio.Queue()
        self._connection = connection
        self._messages = messages
        self._taken = 0
        self._call = connection.begin(method, {**arguments, "window": WINDOW}, messages.put_nowait)
        self._call.result.add_done_callback(lambda _: messages.put_nowait(None))
        # A loop that is left by `break` has no other way to end its call.
        self._finalizer = weakref.finalize(self, _cancel_soon, connection, self._call)

    def __aiter__(self) -> Stream[Item]:
        return self

    async def __anext__(self) -> Item:
        message = await self._messages.get() if self._finalizer.alive else None
        if message is None:
            self._messages.put_nowait(None)
            if self._finalizer.alive:
                self._call.result.result()
            raise StopAsyncIteration
        self._taken += 1
        if self._taken % (WINDOW // 2) == 0:
            self._connection.send(method="rpc.ack", params={"call": self._call.id, "count": WINDOW // 2})
        return message["params"]["item"]

    def close(self) -> None:
        """Ends it, also for a reader that is waiting. Any thread may call this."""
        self._finalizer()


def _cancel_soon(connection: Connection, call: Call) -> None:
    # The loop may have been closed, and the call has then ended with it.
    with suppress(RuntimeError):
        connection.loop.call_soon_threadsafe(connection.cancel, call)


class Lease:
    """What this program holds while the server renews it."""

    def __init__(self) -> None:
        self.aborted = threading.Event()
        """Set if the lease is lost, or a task is cancelled. Another may then have it, so stop."""
        self.reason: RookeryError | None = None
        """Why `aborted` is set."""

    def _abort(self, reason: RookeryError) -> None:
        self.reason = reason
        self.aborted.set()


class HeldLock(Lease):
    def __init__(self, token: int) -> None:
        super().__init__()
        self.token = token
        """It grows with each grant, so what the lock protects can refuse an earlier holder."""


class WorkContext(Lease):
    def __init__(self, connection: Connection, run: int, results: dict[str, Any]) -> None:
        super().__init__()
        self._connection = connection
        self._run = run
        self.results = results
        """The result of each task in `after`, by its id."""

    def progress(self, value: Any) -> None:
        """Reports a small JSON value, which `tasks.show` then gives. It neither waits nor raises."""
        with suppress(RuntimeError):
            self._connection.loop.call_soon_threadsafe(self._report, value)

    def _report(self, value: Any) -> None:
        try:
            self._connection.send(method="rpc.progress", params={"run": self._run, "progress": value})
        except RookeryError as error:
            log.warning("The progress was not saved: %s", error)


@asynccontextmanager
async def holding(connection: Connection, arguments: Mapping[str, Any]) -> AsyncIterator[HeldLock]:
    """The server holds the locks from when it sends `rpc.run` until that is answered."""
    granted: asyncio.Future[HeldLock] = connection.loop.create_future()
    left: asyncio.Future[None] = connection.loop.create_future()

    def on_run(message: Mapping[str, Any]) -> None:
        run, lock = message["id"], HeldLock(message["params"]["token"])
        connection.on_abort[run] = lock._abort
        left.add_done_callback(lambda _: _answer(connection, run, result=None))
        granted.set_result(lock)

    call = connection.begin("locks.run", arguments, on_run)
    try:
        await asyncio.wait([granted, call.result], return_when=asyncio.FIRST_COMPLETED)
        yield granted.result() if granted.done() else call.result.result()
    finally:
        left.set_result(None)
        connection.cancel(call)
        await asyncio.wait([call.result])


async def working(
    connection: Connection,
    arguments: Mapping[str, Any],
    handler: Callable[[Task, WorkContext], Awaitable[Any]],
    stop: Event | None,
    on_finished: Callable[[Task], object] | None,
    *,
    can_cancel_handler: bool,
) -> None:
    """Runs a handler for each `rpc.run`. Taking tasks, leases and retries are the server's work."""
    if inspect.iscoroutinefunction(on_finished):
        raise RookeryError("invalid_input", "on_finished: expected a plain function, as nothing awaits it")
    # The id of each attempt's `rpc.run`. The loop itself holds a task only weakly.
    attempts: dict[asyncio.Task[Any], int] = {}

    async def attempt(task: Task, context: WorkContext) -> Any:
        result = handler(task, context)
        return await result if inspect.isawaitable(result) else result

    def on_message(message: Mapping[str, Any]) -> None:
        params = message["params"]
        if message["method"] == "rpc.notice" and on_finished:
            connection.loop.call_soon(on_finished, params["notice"])
        if message["method"] != "rpc.run":
            return
        run = message["id"]
        context = WorkContext(connection, run, params["results"])
        running = asyncio.create_task(attempt(params["task"], context))
        attempts[running] = run

        def abort(reason: RookeryError) -> None:
            context._abort(reason)
            if can_cancel_handler:
                running.cancel()

        connection.on_abort[run] = abort
        running.add_done_callback(lambda _: report(run, params["task"], running))

    def report(run: int, task: Task, ended: asyncio.Task[Any]) -> None:
        del attempts[ended]
        # Before the answer, so that a handler which has set `stop` is given no further task.
        if stop and stop.is_set():
            connection.cancel(call)
        try:
            _answer(connection, run, result=ended.result())
        except BaseException as error:
            if not ended.cancelled():
                log.warning("The handler of %s has failed.", task["id"], exc_info=error)
            text = "".join(traceback.format_exception_only(error)).strip()[:ERROR_LENGTH]
            data = {"retry": getattr(error, "retry", True) is not False}
            _answer(connection, run, error={"code": 1, "message": text, "data": data})

    if stop and stop.is_set():
        return
    call = connection.begin("tasks.work", {**arguments, "on_finished": bool(on_finished)}, on_message)
    try:
        while not call.result.done() and not (stop and stop.is_set()):
            await asyncio.wait([call.result], timeout=STOP_CHECK_SECONDS if stop else None)
    finally:
        connection.cancel(call)
        try:
            await asyncio.wait([call.result])
        finally:
            for running, run in attempts.items():
                if abort := connection.on_abort.get(run):
                    abort(RookeryError("cancelled", "The worker was stopped before this task was done."))
                running.cancel()
    call.result.result()


def _answer(connection: Connection, run: int, **outcome: Any) -> None:
    connection.on_abort.pop(run, None)
    connection.send(id=run, **outcome)
