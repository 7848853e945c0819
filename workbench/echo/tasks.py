"""The task that a run's settings name."""

import torch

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

SHIPPED_LANDMARKS = "plax-landmarks"


def task_model(settings: Settings) -> str | None:
    """The name or path of the model behind the task, if it has one."""
    if settings.calipers is not None:
        return None
    return SHIPPED_LANDMARKS if settings.task in MEASURES else settings.task


def make_task(recording: Recording, settings: Settings, device: torch.device) -> Task:
    if model := task_model(settings):
        target = settings.task if settings.task in MEASURES else "lvid"
        return LandmarkTask(load_model(model, LandmarkNet, device), recording, target)
    if settings.calipers is None:
        raise InputError(f"task must be one of {', '.join(MEASURES)}, calipers or a model file")
    scanned = len(recording.frames[: settings.frames])
    if settings.caliper_frame >= scanned:
        raise InputError(f"caliper frame {settings.caliper_frame} is not among the {scanned} frames scanned")
    frame = torch.tensor(recording.frames[settings.caliper_frame], device=device) / 255
    return CaliperTask(frame, parse_calipers(settings.calipers, recording), recording)
