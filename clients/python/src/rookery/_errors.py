"""How the client reports trouble."""

import logging

log = logging.getLogger("rookery")


class RookeryError(Exception):
    """The one error that Rookery raises. Programs test `code`, and `message` is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"
