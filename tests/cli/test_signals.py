import signal

import pytest

from workbench import load_run
from workbench.api import scanning
from workbench.core.signals import TERMINATIONS
from workbench.export import saved_run

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def signalled(monkeypatch):
    """Arranges for a signal after the second frame, and another in the middle of the save."""

    def arrange(number):
        def watched(items, *_):
            for count, item in enumerate(items, start=1):
                yield item
                if count == 2:
                    signal.raise_signal(number)

        def staged(*arguments, staged=saved_run.staged):
            signal.raise_signal(number)
            return staged(*arguments)

        monkeypatch.setattr(scanning, "watched", watched)
        monkeypatch.setattr(saved_run, "staged", staged)

    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, *TERMINATIONS)}
    yield arrange
    for number, handler in earlier.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("number", TERMINATIONS)
@pytest.mark.parametrize("ctrl_c", [signal.default_int_handler, signal.SIG_IGN], ids=["terminal", "job"])
def test_a_terminated_run_saves_its_frames(linewise, clip_file, tmp_path, signalled, number, ctrl_c):
    signalled(number)
    signal.signal(signal.SIGINT, ctrl_c)
    signal.signal(number, signal.SIG_DFL)
    assert linewise("run", clip_file, "--out", tmp_path, "--frames=3")[0] == 128 + number
    assert len(load_run(tmp_path).steps) == 2
    assert (signal.getsignal(signal.SIGINT), signal.getsignal(number)) == (ctrl_c, signal.SIG_DFL)


def test_a_signal_that_the_user_ignores_stays_ignored(linewise, clip_file, tmp_path, signalled):
    signalled(TERMINATIONS[-1])
    signal.signal(TERMINATIONS[-1], signal.SIG_IGN)
    assert linewise("run", clip_file, "--out", tmp_path, "--frames=3")[0] == 0
    assert len(load_run(tmp_path).steps) == 3
