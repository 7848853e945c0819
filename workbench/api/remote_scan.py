"""A recording's scan in the second process, frame by frame, into a run of this one."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from importlib import import_module
from itertools import count

from workbench.api.second_process import DIED, second_process
from workbench.core.errors import InputError
from workbench.core.modality import Scan
from workbench.core.run import Run
from workbench.core.settings import LoopSettings
from workbench.core.source import Steering, scan
from workbench.core.step import Belief, LateBelief, Step
from workbench.core.stopping import Stopped, stop_wanted
from workbench.core.text_forms import is_users_code
from workbench.echo.modality import ECHO

_PATIENCE_S = 1.0
"""How long a stopped scan waits for the frame in hand, before the process is ended instead."""
_keys = count()


def can_scan_remotely(settings: LoopSettings) -> bool:
    """The user's own code runs in the user's own process, where its state and their debugger are."""
    parts = (settings.as_dict(), *settings.changes.values())
    return not any(
        is_users_code(part[name]) for part in parts for name in ("policy", "task", "sampler") if name in part
    )


def prepare_remote_scan(settings: LoopSettings) -> None:
    """Start loading torch and the echo models there, before it is known what will be scanned."""
    second_process().submit(_load, settings)


def scan_remotely(
    run: Run, steering: Steering | None = None, may_go_on: Callable[[], bool] = lambda: True
) -> Iterator[Step]:
    """Like `run.scan(steering)`. If it `may_go_on`, the next frame is begun before this one is stored."""
    key = next(_keys)
    run.modality.examine(run.recording)

    def ask() -> Future[tuple[Step, Belief] | None]:
        return second_process().submit(_next_frame, key, steering and steering())

    def frames() -> Iterator[tuple[Step, LateBelief]]:
        pending = ask()
        while frame := _result(pending, may_end=True):
            ahead = ask() if may_go_on() else None
            yield _as_late(*frame)
            pending = ahead or ask()

    try:
        yield from run.fill(
            frames(), _result(second_process().submit(_begin, key, run.recording, run.settings))
        )
    finally:
        second_process().tell(_forget, key)


def _as_late(step: Step, belief: Belief) -> tuple[Step, LateBelief]:
    return step, lambda: belief


def _result[Result](call: Future[Result], may_end: bool = False) -> Result:
    while not wait([call], _PATIENCE_S).done:
        if stop_wanted.get()():
            if may_end and call.running():
                second_process().end()
            raise Stopped
    return call.result()


# What follows runs in the second process.


class _Scan:
    def __init__(self, recording: Scan, settings: LoopSettings) -> None:
        self.wanted: LoopSettings | None = None
        self.frames = scan(recording, settings, lambda: self.wanted)


_scans: dict[int, _Scan] = {}


def _load(settings: LoopSettings) -> None:
    import_module("workbench.echo.reference")
    # The scan itself reports what is wrong with the settings.
    with suppress(InputError):
        ECHO.perception(ECHO.geometry((256, 256), angles=(-0.7, 0.7)), ECHO.accept(settings))  # type: ignore[arg-type]


def _begin(key: int, recording: Scan, settings: LoopSettings) -> dict[str, str]:
    _scans[key] = _Scan(recording, settings)
    return recording.modality.model_hashes(settings)


def _next_frame(key: int, wanted: LoopSettings | None) -> tuple[Step, Belief] | None:
    if key not in _scans:
        raise InputError(DIED)
    _scans[key].wanted = wanted
    frame = next(_scans[key].frames, None)
    return frame and (frame[0], frame[1]())


def _forget(key: int) -> None:
    if forgotten := _scans.pop(key, None):
        # The scan and its steering refer to each other, and hold the recording.
        del forgotten.frames
