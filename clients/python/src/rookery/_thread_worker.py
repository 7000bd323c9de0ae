"""`tasks.work` for threads. The program's functions run off the loop's thread, and may call the node."""

from __future__ import annotations

import asyncio
import inspect
import queue
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from typing import Any

from ._blocking import wait_for
from ._connection import Connection
from ._errors import RookeryError, log
from ._streaming import WorkContext, working
from .types import Task


class Threads(Executor):
    """The standard pool takes no work once the main thread has ended, though a worker's thread may go on."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._threads: list[threading.Thread] = []
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, lambda: function(*args, **kwargs)))
        if len(self._threads) < self._most:
            self._threads.append(threading.Thread(target=self._run, daemon=True))
            self._threads[-1].start()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads if wait else []:
            thread.join()

    def _run(self) -> None:
        while job := self._jobs.get():
            future, function = job
            if not future.set_running_or_notify_cancel():
                continue
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(_passable(error))


def _passable(error: BaseException) -> BaseException:
    """SystemExit and its like would end the event loop, and StopIteration cannot pass through it."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(f"The handler raised {error!r}.").with_traceback(error.__traceback__)


def work_in_threads(
    connection: Connection,
    arguments: Mapping[str, Any],
    handler: Callable[[Task, WorkContext], Any],
    stop: threading.Event | None,
    on_finished: Callable[[Task], object] | None,
) -> None:
    if any(map(inspect.iscoroutinefunction, (handler, on_finished))):
        raise RookeryError(
            "invalid_input", "This client takes plain functions. For async def, use rookery.aio."
        )

    def attempt(task: Task, context: WorkContext) -> asyncio.Future[Any]:
        return connection.loop.run_in_executor(handlers, handler, task, context)

    def report(task: Task) -> None:
        try:
            if on_finished:
                on_finished(task)
        except Exception:
            log.exception("on_finished has failed.")

    with Threads(arguments["concurrency"] or 1) as handlers, Threads(1) as reporter:
        tell = on_finished and (lambda task: reporter.submit(report, task))
        wait_for(lambda: working(connection, arguments, attempt, stop, tell, can_cancel_handler=False))
