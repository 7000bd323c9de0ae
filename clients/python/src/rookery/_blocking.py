"""Turns what is written for asyncio into calls that block. They all run on one event loop, in a thread."""

from __future__ import annotations

import asyncio
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from . import _streaming

Params = ParamSpec("Params")
Result = TypeVar("Result")
# A method for asyncio also works on an object for threads, as both have only a `_connection`.
Method = Callable[Concatenate[Any, Params], Result]


@functools.cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    """A forked process has none of its parent's threads, and so needs a loop of its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="rookery", daemon=True).start()
    return loop


_loop_lock = threading.Lock()


def wait_for(begin: Callable[[], Awaitable[Result]]) -> Result:
    """At Ctrl-C, it cancels the work and lets that clean up."""
    ended = threading.Event()

    async def run() -> Result:
        try:
            return await begin()
        finally:
            ended.set()

    with _loop_lock:
        future = asyncio.run_coroutine_threadsafe(run(), _loop_of(os.getpid()))
    try:
        return future.result()
    finally:
        if future.cancel():
            ended.wait()


class Stream(Generic[Result]):
    """Items in order, from when it was made. A slow reader misses none, and holds few in memory."""

    def __init__(self, stream: _streaming.Stream[Result]) -> None:
        self._stream = stream

    def __iter__(self) -> Stream[Result]:
        return self

    def __next__(self) -> Result:
        try:
            return wait_for(self._stream.__anext__)
        except StopAsyncIteration:
            raise StopIteration from None

    def close(self) -> None:
        """Ends it, also for a reader that is waiting. Any thread may call this."""
        self._stream.close()


def blocking(method: Method[Params, Awaitable[Result]]) -> Method[Params, Result]:
    @functools.wraps(method)
    def call(self: Any, /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        return wait_for(lambda: method(self, *args, **kwargs))

    return call


def iterating(method: Method[Params, _streaming.Stream[Result]]) -> Method[Params, Stream[Result]]:
    @functools.wraps(method)
    def call(self: Any, /, *args: Params.args, **kwargs: Params.kwargs) -> Stream[Result]:
        async def begin() -> Stream[Result]:
            return Stream(method(self, *args, **kwargs))

        return wait_for(begin)

    return call


def entering(
    method: Method[Params, AbstractAsyncContextManager[Result]],
) -> Method[Params, AbstractContextManager[Result]]:
    @contextmanager
    @functools.wraps(method)
    def call(self: Any, /, *args: Params.args, **kwargs: Params.kwargs) -> Iterator[Result]:
        context = method(self, *args, **kwargs)
        entered = wait_for(context.__aenter__)
        try:
            yield entered
        finally:
            wait_for(lambda: context.__aexit__(None, None, None))

    return call
