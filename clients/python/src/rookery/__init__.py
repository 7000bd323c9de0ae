"""Rookery for Python. `connect` is for threads, and `rookery.aio.connect` is for asyncio."""

from . import aio, types
from ._blocking import Stream
from ._errors import RookeryError
from ._threads import Rookery, connect
from .aio import HeldLock, WorkContext

__all__ = ["HeldLock", "Rookery", "RookeryError", "Stream", "WorkContext", "aio", "connect", "types"]
