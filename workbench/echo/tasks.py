"""The task that a run's settings name."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad

from workbench.core.digests import file_hash
from workbench.core.errors import InputError
from workbench.core.instances import instance
from workbench.core.measurement import grey_levels
from workbench.core.model_store import model_path
from workbench.core.text_forms import code_name
from workbench.echo.caliper_points import calipers_on_grid, placed_frame
from workbench.echo.calipers import CaliperTask
from workbench.echo.cascade import CascadeTask
from workbench.echo.landmarks import LandmarkTask
from workbench.echo.line_grid import to_grid
from workbench.echo.networks.close_up_net import CascadeNet, load_landmarks
from workbench.echo.reading import Reading, Task
from workbench.echo.recording import Recording
from workbench.echo.settings import MEASURES, EchoSettings
from workbench.published.names import is_published, weights_file


class OwnTask:
    """A user's function of images (n, depths, lines), giving (n,) or (n, outputs). The trace keeps three."""

    def __init__(self, given: Any, private: bool) -> None:
        self._name, function = code_name(given), instance(given)
        try:
            self._function: Callable[[torch.Tensor], torch.Tensor] = (
                deepcopy(function) if private else function
            )
        except (TypeError, RuntimeError) as error:
            raise InputError(
                f"{self._name}: cannot be copied for the reference; give its class ({error})"
            ) from error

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


def task_model(settings: EchoSettings) -> str | None:
    """The name or path of the model behind the task; None for a user's own."""
    if settings.uses_shipped_landmarks:
        return "plax-landmarks" if settings.calipers is None else "plax-tracker"
    if settings.has_own_task:
        return None
    if not (is_published(name := str(settings.task)) or Path(name).is_file()):
        raise InputError(
            f"task must be some of {', '.join(MEASURES)}, calipers, a model or a module:function, "
            f"not {name!r}"
        )
    return name


def model_hashes(settings: EchoSettings) -> dict[str, str]:
    """SHA-256 of each model, by its role."""
    names = {"prior": settings.prior, "task": task_model(settings)}
    return {
        role: file_hash(weights_file(name) if is_published(name) else model_path(name))
        for role, name in names.items()
        if name
    }


def make_task(
    recording: Recording,
    settings: EchoSettings,
    device: torch.device,
    placed: np.ndarray | torch.Tensor | None = None,
    private: bool = False,
) -> Task:
    """A `private` task shares no state with any other, even if it is a user's object.

    `placed` is the full frame that calipers were placed on, if the recording does not hold it.
    """
    if (model := task_model(settings)) is None:
        return OwnTask(settings.task, private)
    if is_published(model):
        from workbench.echo.lvh_task import make_lvh_task

        return make_lvh_task(model, recording, device)
    network = load_landmarks(model, device)
    if isinstance(network, CascadeNet):
        if settings.calipers is None:
            return CascadeTask(network, recording)
        network = network.overview
    if settings.calipers is None:
        return LandmarkTask(network, recording)
    frame = placed_frame(recording, settings) if placed is None else placed
    image = to_grid(grey_levels(frame, device)) if isinstance(frame, np.ndarray) else frame
    assert image is not None
    return CaliperTask(network, recording, image, calipers_on_grid(settings.calipers, recording))
