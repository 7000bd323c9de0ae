import asyncio
import signal
import unittest

from support import PATIENCE_MS, PATIENCE_SECONDS, TeamCase, until

import rookery.aio


class Asyncio(TeamCase, unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.node = await rookery.aio.connect(self.home)
        self.addAsyncCleanup(self.node.close)

    async def test_calls_overlap_and_keep_their_order(self):
        await self.node.channels.join("overlap")
        entries = self.node.channels.follow("overlap")
        await asyncio.gather(*(self.node.channels.post("overlap", n) for n in range(500)))
        self.assertEqual([(await anext(entries))["envelope"]["payload"] for _ in range(500)], [*range(500)])

    async def test_a_wait_that_is_cancelled_takes_nothing(self):
        async def hold():
            async with self.node.locks.hold("wanted", wait_ms=PATIENCE_MS):
                self.fail("The lock was granted.")

        with self.alice.locks.hold("wanted"):
            waits = [
                asyncio.create_task(each)
                for each in (hold(), self.node.tasks.next("late", wait_ms=PATIENCE_MS))
            ]
            await asyncio.sleep(0)
            await self.node.status()
            for wait in waits:
                wait.cancel()
            await asyncio.wait(waits)
            self.assertEqual([wait.cancelled() for wait in waits], [True, True])
        await self.node.tasks.create("late", title="for another")
        self.assertEqual(self.alice.tasks.next("late", wait_ms=PATIENCE_MS)["title"], "for another")
        self.assertEqual(self.alice.locks.list(), [])

    async def test_a_worker_runs_tasks_at_once_and_finishes_them_when_it_is_cancelled(self):
        started, may_end = asyncio.Queue(), asyncio.Event()

        async def handler(task, context):
            started.put_nowait(task)
            await may_end.wait()
            return task["title"].upper()

        tasks = [await self.node.tasks.create("three", title=title) for title in "abcd"]
        working = asyncio.create_task(self.node.tasks.work("three", handler, concurrency=3))
        for _ in range(3):
            await started.get()
        working.cancel()
        await self.node.status()
        may_end.set()
        with self.assertRaises(asyncio.CancelledError):
            await working
        shown = [await self.node.tasks.show(task["id"]) for task in tasks]
        self.assertEqual([task.get("resultPayload") for task in shown], ["A", "B", "C", None])

    async def test_a_handler_is_cancelled_with_its_task(self):
        stop, reasons = asyncio.Event(), []

        async def handler(task, context):
            try:
                await self.node.tasks.cancel(task["id"])
                await asyncio.Event().wait()
            finally:
                reasons.append(context.reason.code)
                stop.set()

        task = await self.node.tasks.create("dropped", title="long")
        await self.node.tasks.work("dropped", handler, stop=stop)
        self.assertEqual((reasons, self.ended(task)["status"]), (["task_cancelled"], "cancelled"))

    async def test_closing_ends_a_stream_and_leaves_a_running_node_alone(self):
        changes = self.node.stream("kv.watch", prefix="quiet")
        await self.node.close()
        self.assertEqual([change async for change in changes], [])
        self.assertEqual(self.bob.status()["home"], self.home)

    async def test_a_plain_function_will_do_as_a_handler(self):
        stop, task = asyncio.Event(), await self.node.tasks.create("plain", title="one")
        await self.node.tasks.work("plain", lambda *_: stop.set() or 7, stop=stop)
        self.assertEqual(self.ended(task)["resultPayload"], 7)

    def test_a_program_ends_at_ctrl_c_or_without_closing_and_frees_its_lock(self):
        for ending in ("await working", "pass"):
            child = self.program(
                "async def main():\n"
                "    node = await rookery.aio.connect(home)\n"
                "    working = asyncio.create_task(node.tasks.work('idle', print))\n"
                "    async with node.locks.hold('exit', ttl_ms=3_600_000):\n"
                "        print('holding')\n"
                f"        {ending}\n"
                "try: asyncio.run(main())\n"
                "except KeyboardInterrupt: pass",
                connects=False,
            )
            self.assertEqual(child.stdout.readline(), "holding\n")
            if ending != "pass":
                until(self.alice.locks.list)
                child.send_signal(signal.SIGINT)
            self.assertEqual(child.wait(PATIENCE_SECONDS), 0)
            until(lambda: not self.alice.locks.list())
