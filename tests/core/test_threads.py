from threading import current_thread

import numpy as np
import pytest
import torch

from workbench import LiveScan, Run, Settings, load_run, save_run
from workbench.core.beliefs import Beliefs
from workbench.core.source import scan
from workbench.core.threads import Lane

CPU = torch.device("cpu")


@pytest.fixture
def set_threads():
    usual = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(usual)


def test_a_lane_takes_its_share_of_the_threads_and_leaves_the_callers_alone(set_threads):
    set_threads(4)
    assert Lane(0.5, CPU).call(torch.get_num_threads) == 2
    assert torch.get_num_threads() == 4
    set_threads(1)
    assert Lane(0.5, CPU).call(current_thread) is current_thread()


def test_items_made_ahead_come_in_order_and_so_does_their_error(set_threads):
    def items():
        yield from range(7)
        raise KeyError

    set_threads(2)
    assert list(Lane(0.5, CPU).ahead(iter(range(8)), 3)) == list(range(8))
    with pytest.raises(KeyError):
        list(Lane(0.5, CPU).ahead(items(), 3))


def test_a_scan_is_the_same_on_one_thread_as_on_several(clip, set_threads):
    runs = []
    for threads in (1, 2):
        set_threads(threads)
        runs.append(run := Run(clip.recording, Settings(frames=15, device="cpu")))
        list(run.scan())
    for name in ("lines", "estimate", "reference", "margin"):
        np.testing.assert_array_equal(*([getattr(step, name) for step in run.steps] for run in runs))
    np.testing.assert_array_equal(*(run.beliefs[14].samples for run in runs))


def test_samples_are_the_same_whenever_they_are_drawn(clip):
    settings = Settings(frames=4, device="cpu")
    at_once = [belief() for _, belief in scan(clip.recording, settings)]
    _, late = list(scan(clip.recording, settings))[1]
    for name, image in vars(late()).items():
        np.testing.assert_array_equal(image, getattr(at_once[1], name))


def test_a_step_whose_images_cannot_be_written_is_given_up_and_the_rest_is_saved(clip, monkeypatch, tmp_path):
    write = Beliefs.__setitem__

    def until_full(self, frame, belief):
        if frame == 2:
            raise OSError("no space left")
        write(self, frame, belief)

    monkeypatch.setattr(Beliefs, "__setitem__", until_full)
    for frames in (3, 6):
        run = Run(clip.recording, Settings(frames=frames))
        with pytest.raises(OSError, match="no space"):
            list(run.scan())
        save_run(run, tmp_path / str(frames))
        assert len(load_run(tmp_path / str(frames)).steps) == 2


def test_the_images_of_a_live_frame_are_there_as_soon_as_it_is_told(clip):
    live = LiveScan((256, 256), angles=(-0.7, 0.7))
    values = clip.recording.frames[0][:, lines := live.ask()]
    live.tell(values)
    np.testing.assert_array_equal(live.run.beliefs[0].samples[0][:, lines], values)
