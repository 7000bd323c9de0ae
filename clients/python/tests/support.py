"""Real nodes for the tests. ROOKERY_COMMAND, or else `rookery` on the PATH, runs them."""

import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import contextmanager

import rookery

PATIENCE_SECONDS = 90
PATIENCE_MS = PATIENCE_SECONDS * 1000


def until(look):
    """Returns the first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (seen := look()):
        if time.monotonic() > deadline:
            raise AssertionError("The condition never held.")
        time.sleep(0.02)
    return seen


class TeamCase(unittest.TestCase):
    """Alice has founded a team, and Bob has joined it."""

    @classmethod
    def setUpClass(cls):
        cls.alice, cls.bob = cls.start(), cls.start()
        cls.founded = cls.alice.team.create("acme", as_="alice")
        cls.bob.team.join(cls.alice.team.invite()["ticket"], as_="bob", capabilities=["python"])
        cls.home = cls.bob.status()["home"]

    @classmethod
    def start(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        node = rookery.connect(folder.name)
        cls.addClassCleanup(node.close)
        return node

    @contextmanager
    def assertCode(self, code):
        with self.assertRaises(rookery.RookeryError) as caught:
            yield
        self.assertEqual(caught.exception.code, code, caught.exception)

    def program(self, source, connects=True):
        """Another Python program, in which `home` is Bob's."""
        start = f"import asyncio, os, rookery, sys, threading, time\nhome = {self.home!r}\n"
        source = start + ("node = rookery.connect(home)\n" if connects else "") + source
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        child = subprocess.Popen([sys.executable, "-uc", source], **pipes)
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        return child

    def ended(self, task):
        return self.alice.tasks.show(task["id"], wait_ms=PATIENCE_MS)
