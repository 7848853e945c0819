"""A second Python process, for work that would otherwise hold this one's interpreter lock.

Importing torch takes over a second, and a scan takes and releases the lock thousands of times a frame. On a
thread, either would stall the reading of a file or the drawing of a window. `multiprocessing` is not used,
because it runs the main script again, copies what it sends, and cannot end a call that is under way.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import IO, Any

from workbench.core.errors import InputError
from workbench.core.signals import TERMINATIONS
from workbench.core.start_up import tune_memory

DIED = "the process that does the computing ended, perhaps because it ran out of memory"
_PIPE_BYTES = 2**20
"""The most that Linux allows by default. A frame's images then arrive in one piece."""


def _send(message: object, pipe: IO[bytes]) -> None:
    # This protocol writes large arrays straight from their own memory.
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def bytes_sent(value: object) -> int:
    """For an argument or a result. Its contiguous arrays are counted without being copied."""
    arrays: list[pickle.PickleBuffer] = []
    return len(pickle.dumps(value, 5, buffer_callback=arrays.append)) + sum(
        each.raw().nbytes for each in arrays
    )


class SecondProcess:
    """Runs calls in the order given. It starts with the first call, and starts again if it has ended."""

    def __init__(self) -> None:
        self._calls, self._changing = ThreadPoolExecutor(1, "linewise-calls"), Lock()
        self._child: subprocess.Popen | None = None

    def submit[Result](self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """The function, its arguments and its result must be picklable."""
        return self._calls.submit(self._call, self._running(), function, arguments)

    def tell(self, function: Callable[..., None], *arguments: Any) -> None:
        """A call that matters only to a process that is still running."""
        # The thread takes no more calls once Python is shutting down.
        with suppress(RuntimeError):
            if child := self._child:
                self._calls.submit(self._call, child, function, arguments)

    def end(self) -> None:
        """At once. The calls that have not finished fail."""
        with self._changing:
            child, self._child = self._child, None
        if child:
            child.kill()
            child.wait()
            for pipe in filter(None, (child.stdin, child.stdout)):
                with suppress(OSError):
                    pipe.close()

    def _running(self) -> subprocess.Popen:
        if self._child and self._child.poll() is not None:
            self.end()
        with self._changing:
            # It imports what this process would, and nothing that merely lies in the current folder.
            self._child = self._child or subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                pipesize=_PIPE_BYTES,
                # Ctrl-C would otherwise reach it while it is starting up.
                process_group=0,
            )
            return self._child

    def _call[Result](
        self, child: subprocess.Popen, function: Callable[..., Result], arguments: tuple
    ) -> Result:
        assert child.stdin and child.stdout
        try:
            _send((Path.cwd(), sys.path, function, arguments), child.stdin)
            result, error = pickle.load(child.stdout)
        except Exception as broken:
            # Half a message may be left in a pipe, so the process is of no more use.
            child.kill()
            child.wait()
            if isinstance(broken, EOFError | OSError | ValueError | pickle.UnpicklingError):
                raise InputError(DIED) from broken
            raise
        if error:
            raise error
        return result


@cache
def second_process() -> SecondProcess:
    """The one that this program shares, so that torch and the models are loaded once."""
    atexit.register((process := SecondProcess()).end)
    return process


def _portable(error: Exception) -> Exception:
    """A copy that survives pickling, with the traceback as a note."""
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("".join(traceback.format_tb(error.__traceback__)))
    return copy


def _answer(requests: IO[bytes]) -> tuple[Any, Exception | None]:
    folder, sys.path[:], function, arguments = pickle.load(requests)
    try:
        os.chdir(folder)
        return function(*arguments), None
    except Exception as error:
        return None, _portable(error)


def serve() -> None:
    """The second process's whole life: it answers calls until the first process closes the pipe."""
    # A job scheduler signals every process, and the first one still needs this one while it stops.
    for number in (signal.SIGINT, *TERMINATIONS):
        signal.signal(number, signal.SIG_IGN)
    tune_memory()
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    with suppress(OSError):
        os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            _send(_answer(sys.stdin.buffer), replies)
    os._exit(0)
