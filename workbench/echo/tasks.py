"""The task that a run's settings name."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.functional import pad

from workbench.core.errors import InputError
from workbench.core.measurement import grey_levels
from workbench.core.model_store import file_hash, load_model, model_path
from workbench.core.settings import MEASURES, Settings, is_import_path
from workbench.core.user_code import imported
from workbench.echo.caliper_points import parse_calipers
from workbench.echo.calipers import CaliperTask
from workbench.echo.landmarks import LandmarkTask
from workbench.echo.networks.landmark_net import LandmarkNet
from workbench.echo.reading import Reading, Task
from workbench.echo.recording import Recording
from workbench.published.names import is_published, weights_file


class FunctionTask:
    """A user's function of images (n, depths, lines), giving (n,) or (n, outputs). The trace keeps three."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._function: Callable[[torch.Tensor], torch.Tensor] = imported(name)

    def __call__(self, images: torch.Tensor) -> Reading:
        values = self._function(images)
        if not isinstance(values, torch.Tensor) or values.ndim not in (1, 2) or len(values) != len(images):
            raise InputError(f"{self._name}: must return a tensor with a value or a row for each image")
        if images.requires_grad and not values.requires_grad:
            raise InputError(f"{self._name}: must be differentiable in the images")
        each = values.reshape(len(images), -1).float()
        pooled = pad(each.detach().mean(dim=0), (0, len(MEASURES) - each.shape[1]), value=torch.nan)
        return Reading(
            each, pooled, images.new_full((4, 2), torch.nan), 0 * pooled, images.new_tensor([1, 0])
        )


def task_model(settings: Settings) -> str | None:
    """The name or path of the model behind the task; None for a user's function."""
    if settings.uses_shipped_landmarks:
        return "plax-landmarks"
    if is_import_path(settings.task):
        return None
    if not (is_published(settings.task) or Path(settings.task).is_file()):
        raise InputError(
            f"task must be some of {', '.join(MEASURES)}, calipers, a model or a module:function, "
            f"not {settings.task!r}"
        )
    return settings.task


def model_hashes(settings: Settings) -> dict[str, str]:
    """SHA-256 of each model, by its role."""
    names = {"prior": settings.prior, "task": task_model(settings)}
    return {
        role: file_hash(weights_file(name) if is_published(name) else model_path(name))
        for role, name in names.items()
        if name
    }


def make_task(recording: Recording, settings: Settings, device: torch.device) -> Task:
    if (model := task_model(settings)) is None:
        return FunctionTask(settings.task)
    if is_published(model):
        from workbench.echo.lvh_task import make_lvh_task

        return make_lvh_task(model, recording, device)
    network = load_model(model, LandmarkNet, device)
    if settings.calipers is None:
        return LandmarkTask(network, recording)
    scanned = len(recording.frames[: settings.frames])
    if settings.caliper_frame >= scanned:
        raise InputError(f"caliper frame {settings.caliper_frame} is not among the {scanned} frames scanned")
    frame = grey_levels(recording.frames[settings.caliper_frame], device)
    return CaliperTask(network, recording, frame, parse_calipers(settings.calipers, recording))
