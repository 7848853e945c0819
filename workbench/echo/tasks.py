"""The task that a run's settings name."""

from pathlib import Path

import torch

from workbench.acquisition import grey_levels
from workbench.echo.caliper_points import parse_calipers
from workbench.echo.calipers import CaliperTask
from workbench.echo.landmarks import LandmarkTask
from workbench.errors import InputError
from workbench.models.landmark_net import LandmarkNet
from workbench.models.store import load_model
from workbench.recording import Recording
from workbench.settings import Settings
from workbench.step import MEASURES
from workbench.task import Task

_NAMES = (*MEASURES, "calipers")


def task_model(settings: Settings) -> str:
    """The name or path of the landmark model behind the task."""
    if settings.task in _NAMES:
        return "plax-landmarks"
    if not Path(settings.task).is_file():
        raise InputError(f"task must be one of {', '.join(_NAMES)} or a model file, not {settings.task!r}")
    return settings.task


def make_task(recording: Recording, settings: Settings, device: torch.device) -> Task:
    network = load_model(task_model(settings), LandmarkNet, device)
    if settings.calipers is None:
        return LandmarkTask(network, recording, settings.task if settings.task in MEASURES else "lvid")
    scanned = len(recording.frames[: settings.frames])
    if settings.caliper_frame >= scanned:
        raise InputError(f"caliper frame {settings.caliper_frame} is not among the {scanned} frames scanned")
    frame = grey_levels(recording.frames[settings.caliper_frame], device)
    return CaliperTask(network, recording, frame, parse_calipers(settings.calipers, recording))
