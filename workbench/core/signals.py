"""Requests to stop: Ctrl-C, and the signals that stand for it where no one is at the keyboard."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import current_thread, main_thread
from types import FrameType
from typing import Any

TERMINATIONS = tuple(getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
"""From `kill` or a job scheduler, and from a closed terminal. Windows has only the first."""


@contextmanager
def _handled(number: int, handler: Callable[[int, FrameType | None], Any]) -> Iterator[None]:
    """Only the main thread receives signals, so elsewhere there is nothing to do."""
    with ExitStack() as restore:
        if current_thread() is main_thread():
            restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Ctrl-C is noted rather than raised, so that it cannot land inside a save or a training step."""
    presses: list[int] = []
    with _handled(signal.SIGINT, lambda number, _: presses.append(number)):
        yield lambda: bool(presses)


def _ignore(_number: int, _frame: FrameType | None) -> None:
    """Unlike SIG_IGN, this lets napari put its own handler in place, which closes the window."""


@contextmanager
def termination_as_interrupt() -> Iterator[list[int]]:
    """The first of the TERMINATIONS does whatever Ctrl-C would do at that moment. Gives those that came."""
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        # A closing terminal sends its signal twice, and the second must not cut the save short.
        if len(received) == 1:
            handler = signal.getsignal(signal.SIGINT)
            acts = callable(handler) and handler is not _ignore
            (handler if acts else signal.default_int_handler)(signal.SIGINT, frame)  # type: ignore[operator, misc]

    with ExitStack() as handlers:
        # A shell starts its background jobs with Ctrl-C ignored, and nohup ignores the terminal's closing.
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
            handlers.enter_context(_handled(signal.SIGINT, _ignore))
        for number in TERMINATIONS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                handlers.enter_context(_handled(number, interrupt))
        yield received
