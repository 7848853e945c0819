"""Lets the owner of a thread end a frame that would otherwise take minutes."""

from collections.abc import Callable
from contextvars import ContextVar

stop_wanted: ContextVar[Callable[[], bool]] = ContextVar("stop_wanted", default=lambda: False)


class Stopped(Exception):
    """The frame in hand was given up."""


def stop_if_wanted() -> None:
    if stop_wanted.get()():
        raise Stopped
