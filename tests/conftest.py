import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from scipy.ndimage import map_coordinates

from sample_data.cine import simulate_cine
from sample_data.echo import simulate
from workbench import measure
from workbench.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LINEWISE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LINEWISE_TEST_DATA does not name the folder of public clips")
    return Path(folder)


@pytest.fixture(scope="session")
def clip():
    """A simulated patient with exact landmarks: 2.3 s at 30 frames a second."""
    return simulate(115065, frames=70, fps=30)


@pytest.fixture(scope="session")
def finished_run(clip):
    return measure(clip.recording, device="cpu")


@pytest.fixture(scope="session")
def clip_file(clip, tmp_path_factory):
    """The first 12 frames as a calibrated DICOM file that names its patient, in header, pixels and name."""
    # Here, so that the CUDA tests run on a server that has no readers.
    from tests.io.writers import burn, region, text_mask, write_dicom

    recording = clip.recording
    frames = np.stack([on_screen(frame, recording) for frame in recording.frames[:12]])
    frames = burn(frames, text_mask(recording.shape, "Doe Jane", 4, 4, 16))
    rows, columns = recording.shape
    path = tmp_path_factory.mktemp("clips") / "Doe Jane é.dcm"
    return write_dicom(path, frames, [region((0, 0, columns - 1, rows - 1))], FrameTime=33.333)


def on_screen(frame, recording):
    return map_coordinates(frame, recording.sector.from_pixels(*np.indices(recording.shape)), order=1)


@pytest.fixture
def linewise(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["linewise", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def full_precision(monkeypatch):
    """cuDNN's default rounding is coarse enough to choose other lines than a CPU within a few frames."""
    monkeypatch.setenv("LINEWISE_PRECISION", "float32")
    convolutions = torch.backends.cudnn.conv
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    yield
    convolutions.fp32_precision = before


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of the time that a save takes, so tests that look at no figure leave it out."""
    monkeypatch.setattr("workbench.export.figure.write_figure", lambda *_: None)
    monkeypatch.setattr("workbench.cohort.figures.write_figures", lambda *_: None)


@pytest.fixture(scope="session")
def cine():
    """Small, so that networks train on it in moments: two slices of 8 frames of 24 x 24."""
    return simulate_cine(1, frames=8, size=24, slices=2)


@pytest.fixture(scope="session")
def cine_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("cines") / "Doe Jane.npz"
    np.savez(path, cine=np.abs(simulate_cine(2, frames=20, size=80, slices=1).images))
    return path
