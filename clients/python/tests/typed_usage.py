"""For mypy alone. A `type: ignore` that hides no error is itself an error, so each shows a mistake caught."""

import rookery
from rookery.types import Entry, Task


def with_threads(node: rookery.Rookery) -> None:
    posted: Entry = node.channels.post("general", {"n": 1}, reply_to="abc")
    node.channels.post("general", posted, replyTo="abc")  # type: ignore[call-arg]
    node.tasks.create("jobs", title=5)  # type: ignore[arg-type]
    for entry in node.channels.follow("general"):
        print(entry["storedSeq"].upper())  # type: ignore[attr-defined]
    with node.locks.hold("src") as lock:
        print(lock.token + "")  # type: ignore[operator]
    node.tasks.work("jobs", lambda task, context: task["input"])


async def with_asyncio(node: rookery.aio.Rookery) -> None:
    async def handler(task: Task, context: rookery.WorkContext) -> int:
        return len(task["title"])

    await node.tasks.work("jobs", handler)
    node.kv.get("key")  # type: ignore[unused-coroutine]
    async for mail in node.mail.follow():
        print(mail["from"] + 1)  # type: ignore[operator]
    async with node.locks.hold(["a", "b"], wait_ms=5) as lock:
        lock.aborted.is_set()
