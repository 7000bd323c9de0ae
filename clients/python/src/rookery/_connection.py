"""JSON-RPC with one `rookery rpc` process. Everything here runs on one event loop."""

from __future__ import annotations

import asyncio
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._errors import RookeryError
from ._process import Process

# None is sent as null for these. For any other parameter it means that the parameter is left out.
NULLABLE = {"payload", "result", "value"}
# The server cannot find the id in a longer line, so its refusal would reach no call.
MAX_LINE_BYTES = 32 * 1024 * 1024


# How long other tasks may use the node once their loop is being shut down.
PARTING_SECONDS = 10

# The tasks that close each connection when its loop is shut down.
_closers: set[asyncio.Task[None]] = set()


@dataclass
class Call:
    """A request that has been sent. `listener` hears each message that names it, before the result."""

    id: int
    result: asyncio.Future[Any]
    listener: Callable[[Mapping[str, Any]], None] | None


class Connection:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._process = Process(self._take)
        self._process.ended.add_done_callback(lambda ended: self._end(ended.result()))
        self._ids = itertools.count(1)
        self._calls: dict[int, Call] = {}
        # What to do if a handler is told to stop, by the id of its `rpc.run`.
        self.on_abort: dict[int, Callable[[RookeryError], None]] = {}

    async def start(self, command: Sequence[str]) -> None:
        await self._process.start(command)
        closer = asyncio.create_task(self._close_with_the_loop())
        _closers.add(closer)
        closer.add_done_callback(_closers.discard)

    def begin(
        self,
        method: str,
        arguments: Mapping[str, Any],
        listener: Callable[[Mapping[str, Any]], None] | None = None,
    ) -> Call:
        """Sends a request. `arguments` have Python's names, and may be a method's `locals()`."""
        if self._process.is_inherited:
            raise RookeryError("not_running", "A forked process must make its own connection.")
        if not self._process.takes_input:
            raise _closed()
        params = {
            _camel_case(name): value
            for name, value in arguments.items()
            if name != "self" and (value is not None or name in NULLABLE)
        }
        call = Call(next(self._ids), self.loop.create_future(), listener)
        self.send(id=call.id, method=method, params=params)
        self._calls[call.id] = call
        # Otherwise asyncio reports the error of a call that was given up.
        call.result.add_done_callback(asyncio.Future.exception)
        return call

    async def call(self, method: str, arguments: Mapping[str, Any]) -> Any:
        call = self.begin(method, arguments)
        try:
            return await asyncio.shield(call.result)
        finally:
            self.cancel(call)

    def cancel(self, call: Call) -> None:
        """A cancelled call is still answered."""
        if not call.result.done():
            self.send(method="rpc.cancel", params={"call": call.id})

    def send(self, **message: Any) -> None:
        try:
            line = json.dumps({"jsonrpc": "2.0", **message}, allow_nan=False, separators=(",", ":"))
        except (TypeError, ValueError, RecursionError) as error:
            raise RookeryError("invalid_input", f"This is not JSON: {error}.") from error
        if len(line) > MAX_LINE_BYTES:
            raise RookeryError("too_large", f"A request can have {MAX_LINE_BYTES} bytes.")
        self._process.write(line)

    async def close(self) -> None:
        if self._process.is_inherited:
            return
        for call in self._calls.values():
            self.cancel(call)
        self._process.end_input()
        self._abort_all(_closed())
        await asyncio.wait([self._process.ended])

    async def _close_with_the_loop(self) -> None:
        """`asyncio.run` ends by cancelling every task. The others may need the node to clean up."""
        try:
            await asyncio.wait([self._process.ended])
        except asyncio.CancelledError:
            if others := asyncio.all_tasks() - _closers:
                await asyncio.wait(others, timeout=PARTING_SECONDS)
            await self.close()
            raise

    def _abort_all(self, reason: RookeryError) -> None:
        while self.on_abort:
            self.on_abort.popitem()[1](reason)

    def _end(self, reason: RookeryError) -> None:
        self._abort_all(reason)
        while self._calls:
            self._calls.popitem()[1].result.set_exception(reason)

    def _take(self, message: Mapping[str, Any]) -> None:
        params = message.get("params", {})
        if "method" not in message:
            self._settle(message)
        elif message["method"] == "rpc.abort":
            if abort := self.on_abort.get(params["run"]):
                abort(RookeryError(params["code"], params["message"]))
        elif (call := self._calls.get(params.get("call"))) and call.listener:
            call.listener(message)

    def _settle(self, response: Mapping[str, Any]) -> None:
        call = self._calls.pop(response["id"], None)
        if call and (error := response.get("error")):
            code = error.get("data", {}).get("code", "invalid_input")
            call.result.set_exception(RookeryError(code, error["message"]))
        elif call:
            call.result.set_result(response["result"])


def _closed() -> RookeryError:
    return RookeryError("not_running", "The connection to the node has been closed.")


def _camel_case(name: str) -> str:
    """A last underscore only keeps a name such as `from_` apart from a keyword."""
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)
