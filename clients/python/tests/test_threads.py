import asyncio
import inspect
import os
import pickle
import signal
import sys
import tempfile
import threading
import types
import typing
from concurrent.futures import ThreadPoolExecutor

from support import PATIENCE_MS, PATIENCE_SECONDS, TeamCase, until

import rookery
from rookery import _connection


class Threads(TeamCase):
    def in_background(self, function, *args, **kwargs):
        pool = ThreadPoolExecutor(1)
        self.addCleanup(pool.shutdown, wait=False)
        return pool.submit(function, *args, **kwargs)

    def work(self, queue, handler, **options):
        stop = threading.Event()
        working = self.in_background(self.bob.tasks.work, queue, handler, stop=stop, **options)
        self.addCleanup(working.result, PATIENCE_SECONDS)
        self.addCleanup(stop.set)

    def assertFits(self, value, declared, path="result"):
        origin, arguments = typing.get_origin(declared), typing.get_args(declared)
        if typing.is_typeddict(declared):
            self.assertLessEqual(declared.__required_keys__, value.keys(), path)
            for key, member in typing.get_type_hints(declared).items():
                if key in value:
                    self.assertFits(value[key], member, f"{path}.{key}")
        elif origin in (typing.Union, types.UnionType):
            if value is not None or type(None) not in arguments:
                self.assertFits(value, arguments[0], path)
        elif origin is list:
            self.assertIsInstance(value, list, path)
            for item in value:
                self.assertFits(item, arguments[0], path + "[]")
        elif origin is typing.Literal:
            self.assertIn(value, arguments, path)
        elif declared is not typing.Any:
            self.assertIsInstance(value, origin or declared, path)

    def test_each_method_and_parameter_is_one_that_the_server_has(self):
        served = {each["name"]: each["params"] for each in self.bob.call("rpc.discover")["methods"]}
        spaces = {name: space for name, space in vars(self.bob).items() if not name.startswith("_")}
        self.assertEqual(len(spaces), 8)
        for prefix, space in spaces.items():
            names = [name for name in dir(space) if not name.startswith("_")]
            for_asyncio = getattr(rookery._api, type(space).__name__)
            self.assertEqual(names, [name for name in dir(for_asyncio) if not name.startswith("_")])
            for name in names:
                params = served[f"{prefix}.{'run' if name == 'hold' else name}"]
                declared = inspect.signature(getattr(space, name)).parameters
                given = {_connection._camel_case(each) for each in declared}
                with self.subTest(f"{prefix}.{name}"):
                    local = {"handler", "stop"}
                    self.assertLessEqual(given - local, {each["name"] for each in params})
                    self.assertLessEqual({each["name"] for each in params if each["required"]}, given)

    def test_results_fit_their_declared_types(self):
        def checked(method, *args, **kwargs):
            result = method(*args, **kwargs)
            self.assertTrue(result, method)
            self.assertFits(result, typing.get_type_hints(method)["return"], method.__qualname__)
            return result

        alice, bob = self.alice, self.bob
        self.assertFits(self.founded, rookery.types.FoundedTeam)
        checked(alice.status)
        checked(alice.team.invite)
        checked(alice.team.tickets)
        checked(bob.team.update, status="testing")
        checked(alice.agents.list, capability="python")
        post = checked(alice.channels.post, "typed", "one")
        checked(alice.channels.post, "typed", {"n": 2}, replaces=post["envelope"]["id"])
        checked(alice.channels.read, "typed")
        checked(alice.channels.list)
        checked(alice.kv.put, "typed", 1)
        checked(alice.kv.delete, "typed")
        checked(alice.mail.send, "bob", "hello", subject="typed", wait_ms=PATIENCE_MS)
        until(lambda: bob.mail.list(search="typed"))
        checked(bob.mail.list, from_="alice")
        checked(alice.tasks.create, "typed", title="one", input={"n": 1}, key="k")
        task = checked(bob.tasks.next, "typed", wait_ms=PATIENCE_MS)
        checked(bob.tasks.submit, task["id"], None)
        checked(bob.tasks.stats)
        with bob.locks.hold("typed"):
            checked(bob.locks.list)
        poll = checked(alice.polls.open, "typed", title="Ship?", options=["yes", "no"])
        checked(alice.polls.vote, poll["pollId"], "yes")
        checked(bob.polls.vote, poll["pollId"], "yes", wait_ms=PATIENCE_MS)
        tally = checked(alice.polls.tally, poll["pollId"], wait_ms=PATIENCE_MS)
        self.assertEqual((tally["counts"], tally["final"]), ([2, 0], True))

    def test_a_slow_follower_gets_every_post_in_order(self):
        self.bob.channels.join("burst")
        entries = self.bob.channels.follow("burst")
        sent = [None, "é 🐦 \u2028\n", 2**53 - 1, *range(300)]
        for payload in sent:
            self.alice.channels.post("burst", payload)
        until(lambda: len(self.bob.channels.read("burst", after=0)) == len(sent))
        self.assertLessEqual(entries._stream._messages.qsize(), 64)
        seen = [next(entries)["envelope"] for _ in sent]
        seen.sort(key=lambda envelope: envelope["sequence"])
        self.assertEqual([envelope["payload"] for envelope in seen], sent)

        waiting = self.in_background(list, entries)
        entries.close()
        self.assertEqual(waiting.result(PATIENCE_SECONDS), [])

    def test_a_loop_that_is_left_ends_its_call(self):
        self.bob.kv.put("left", 1)
        for change in self.bob.kv.watch("left", after=0):
            self.assertEqual(change["value"], 1)
            break
        until(lambda: not self.bob._connection._calls)

    def test_ask_returns_the_reply(self):
        asking = self.in_background(self.alice.mail.ask, "bob", {"add": [2, 3]}, subject="sum")
        question = next(mail for mail in self.bob.mail.follow() if mail["subject"] == "sum")
        self.bob.mail.reply(question["id"], {"sum": sum(question["content"]["add"])})
        self.assertEqual(asking.result(PATIENCE_SECONDS)["content"], {"sum": 5})

    def test_every_refusal_is_one_exception_with_a_code(self):
        self.bob.kv.put("version", None)
        self.assertIsNone(self.bob.kv.get("version")["value"])
        for code, attempt in [
            ("version_mismatch", lambda: self.bob.kv.put("version", 1, if_version=0)),
            ("unknown_channel", lambda: next(self.bob.channels.follow("never-joined"))),
            ("invalid_input", lambda: self.bob.kv.put("k", float("nan"))),
            ("invalid_input", lambda: self.bob.kv.put("k", {1, 2})),
            ("invalid_input", lambda: self.bob.kv.put("k", 2**64 + 1)),
            ("invalid_input", lambda: self.bob.call("no.such")),
            ("invalid_input", lambda: self.bob.tasks.work("q", print, concurrency=0)),
            ("too_large", lambda: self.bob.kv.put("k", "x" * _connection.MAX_LINE_BYTES)),
            ("too_large", lambda: self.bob.kv.put("k", "x" * (_connection.MAX_LINE_BYTES - 200))),
            ("invalid_input", lambda: self.bob.tasks.work("q", asyncio.sleep)),
            ("invalid_input", lambda: rookery.connect(self.home, as_="nobody")),
            ("not_running", lambda: rookery.connect(command="/no/such/program")),
        ]:
            with self.subTest(code), self.assertCode(code):
                attempt()
        self.assertEqual(pickle.loads(pickle.dumps(rookery.RookeryError("busy", "Wait."))).code, "busy")

    def test_a_worker_hands_in_results_progress_and_errors(self):
        class Final(Exception):
            retry = False

        def handler(task, context):
            if task["title"] == "first":
                context.progress({"done": 0.5})
                until(lambda: self.bob.tasks.show(task["id"]).get("progress") == {"done": 0.5})
                return task["input"] * 2
            if task["title"] == "final":
                raise Final("no use")
            if task["title"] == "odd":
                raise GeneratorExit
            if task["title"] == "exits":
                sys.exit(3)
            if task["title"] == "flaky" and task["generation"] == 1:
                raise ValueError("once")
            return {"set": {1}, "large": 2**64 + 1}.get(task["title"], list(context.results.values()))

        def create(title, **options):
            return self.alice.tasks.create("outcomes", title=title, **options)

        first = create("first", input=21)
        second = create("second", after=[first["id"]])
        flaky = create("flaky", repeatable=True, backoff_ms=1)
        failing = [create("final", repeatable=True), *map(create, ["odd", "exits", "set", "large"])]
        finished = []
        with self.assertLogs("rookery"):
            self.work("outcomes", handler, concurrency=2, on_finished=finished.append)
            self.assertEqual(self.ended(second)["resultPayload"], [42])
            self.assertEqual(self.ended(flaky)["attempts"][0]["error"], "ValueError: once")
            for task, cause in zip(
                failing, ["no use", "GeneratorExit", "SystemExit", "not JSON", "rounded"], strict=True
            ):
                ended = self.ended(task)
                self.assertEqual((ended["status"], len(ended["attempts"])), ("failed", 1))
                self.assertIn(cause, ended["error"])
        until(lambda: len(finished) == 9)

    def test_a_handler_hears_that_its_task_was_cancelled(self):
        started, reasons = threading.Event(), []

        def handler(task, context):
            started.set()
            context.aborted.wait(PATIENCE_SECONDS)
            reasons.append(context.reason.code)

        task = self.alice.tasks.create("cancelled", title="long")
        self.work("cancelled", handler)
        started.wait(PATIENCE_SECONDS)
        self.alice.tasks.cancel(task["id"])
        self.assertEqual(until(lambda: reasons), ["task_cancelled"])

    def test_a_handler_that_sets_stop_gets_no_further_task(self):
        for title in "abc":
            self.bob.tasks.create("stopped", title=title)
        stop = threading.Event()
        self.bob.tasks.work("stopped", lambda task, context: stop.set(), stop=stop)
        [stats] = self.bob.tasks.stats(channel="stopped")
        self.assertEqual((stats["completed"], stats["open"]), (1, 2))

    def test_ctrl_c_lets_the_task_in_hand_finish(self):
        task = self.alice.tasks.create("interrupted", title="long")
        child = self.program(
            "def handler(task, context):\n"
            "    print('started')\n"
            "    next(node.kv.watch('interrupted', after=0))\n"
            "    return 'done'\n"
            "try: node.tasks.work('interrupted', handler)\n"
            "except KeyboardInterrupt: print('interrupted')"
        )
        self.assertEqual(child.stdout.readline(), "started\n")
        child.send_signal(signal.SIGINT)
        self.alice.kv.put("interrupted", True)
        self.assertEqual(child.stdout.read(), "interrupted\n")
        self.assertEqual(self.ended(task)["resultPayload"], "done")

    def test_a_killed_program_gives_up_its_task_and_its_lock(self):
        task = self.alice.tasks.create("killed", title="long", repeatable=True, backoff_ms=1)
        child = self.program(
            "with node.locks.hold('killed', ttl_ms=3_600_000):\n"
            "    node.tasks.work('killed', lambda *_: (print('started'), time.sleep(99)), lease_ms=3_600_000)"
        )
        self.assertEqual(child.stdout.readline(), "started\n")
        child.kill()
        with self.alice.locks.hold("killed", wait_ms=PATIENCE_MS):
            self.assertEqual(self.alice.tasks.next("killed", wait_ms=PATIENCE_MS)["id"], task["id"])

    def test_a_worker_goes_on_after_the_main_thread_has_ended(self):
        child = self.program(
            "def work():\n"
            "    threading.main_thread().join()\n"
            "    stop = threading.Event()\n"
            "    node.tasks.work('alone', lambda *_: stop.set() or 'done', stop=stop)\n"
            "threading.Thread(target=work).start()"
        )
        self.assertEqual(self.ended(self.alice.tasks.create("alone", title="one"))["resultPayload"], "done")
        self.assertEqual(child.wait(PATIENCE_SECONDS), 0)

    def test_a_fork_can_neither_use_the_connection_nor_keep_it_open(self):
        child = self.program(
            "with node.locks.hold('forked', ttl_ms=3_600_000):\n"
            "    if os.fork() == 0:\n"
            "        try: node.status()\n"
            "        except rookery.RookeryError as error: print(error.code)\n"
            "        sys.stdin.read()\n"
            "        os._exit(0)\n"
            "    time.sleep(99)"
        )
        self.assertEqual(child.stdout.readline(), "not_running\n")
        child.kill()
        with self.alice.locks.hold("forked", wait_ms=PATIENCE_MS) as lock:
            self.assertFalse(lock.aborted.is_set())

    def test_closing_tells_a_handler_to_stop(self):
        contexts, node = [], rookery.connect(self.home)
        self.alice.tasks.create("closed", title="long")
        working = self.in_background(
            node.tasks.work, "closed", lambda _, context: (contexts.append(context), context.aborted.wait())
        )
        until(lambda: contexts)
        node.close()
        working.result(PATIENCE_SECONDS)
        self.assertEqual(contexts[0].reason.code, "not_running")

    def test_a_lock_excludes_other_threads_and_members(self):
        with self.assertRaises(ZeroDivisionError), self.bob.locks.hold("src/net", reason="edit") as first:
            for node in (self.alice, self.bob):
                with self.assertCode("lock_held"), node.locks.hold("src/net/peer.py"):
                    pass
            raise ZeroDivisionError
        with self.alice.locks.hold(["src/net", "docs"]) as second:
            self.assertGreater(second.token, first.token)

        def add_one(_):
            with self.bob.locks.hold("counter", wait_ms=PATIENCE_MS):
                self.bob.kv.put("counter", self.bob.kv.get("counter")["value"] + 1)

        self.bob.kv.put("counter", 0)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(add_one, range(12)))
        self.assertEqual(self.alice.kv.get("counter")["value"], 12)

    def test_what_is_under_way_hears_that_the_node_has_died_and_the_next_call_starts_it(self):
        with tempfile.TemporaryDirectory() as home, rookery.connect(home) as node:
            node.team.create("solo", as_="carol")
            node.kv.put("kept", 1)
            changes = node.kv.watch()
            with node.locks.hold("dying") as lock:
                os.kill(node.status()["pid"], signal.SIGKILL)
                self.assertTrue(lock.aborted.wait(PATIENCE_SECONDS))
            with self.assertCode("not_running"):
                next(changes)
            self.assertEqual(node.kv.get("kept")["value"], 1)
        with self.assertCode("not_running"):
            node.status()
