"""IVS, LVID and LVPW in two looks: an overview finds the ventricle, and a close-up measures it."""

from typing import NamedTuple

import torch

from workbench.core.graphs import Replayed
from workbench.echo.landmarks import Overview, Ruler
from workbench.echo.networks.close_up_net import (
    CLOSE_UP_GRID,
    CascadeNet,
    CloseUpNet,
    CloseUpOutput,
    calipers_in_line,
)
from workbench.echo.networks.landmark_net import LandmarkNet, centre_of_mass, heatmaps
from workbench.echo.peak_guide import PeakGuide
from workbench.echo.reading import Reading
from workbench.echo.recording import Recording
from workbench.echo.sector import Sector
from workbench.echo.trust import relative_gap
from workbench.echo.window import Aim, Window, centres, in_plane, on_grid

_OWN_LOOKS = 2
_SETTLING, _PERIOD = 7, 3
"""The overview reads each of a scan's first frames, then one in a few, as a ventricle stays in place."""


class Survey(NamedTuple):
    """What the overview makes of some frames. Every field starts with the frames."""

    heatmap_logits: torch.Tensor
    calipers: torch.Tensor
    """(frames, 4, 2) in the plane."""
    view_logits: torch.Tensor
    """(frames, 2): is it a parasternal long axis, and is it mirrored."""


class Found(NamedTuple):
    """Where the close-up is to look in some frames, and the overview's judgement of their view."""

    window: Window
    view_logits: torch.Tensor


class Finder:
    """Aims a window at the ventricle in the frames of one scan, which must come in order."""

    def __init__(self, network: LandmarkNet, sector: Sector) -> None:
        self._overview, self._sector = Overview(network), sector
        self._aim = Aim.unset(1, network.view.weight.device)

    @torch.no_grad()
    def survey(self, frames: torch.Tensor) -> Survey:
        logits, view_logits = self._overview(frames)
        return Survey(logits, in_plane(self._sector, centre_of_mass(heatmaps(logits))), view_logits)

    def follow(self, survey: Survey, period: int = 1) -> Found:
        """For surveyed frames that lie `period` frames apart."""
        each = zip(survey.calipers[:, None, ::3], survey.view_logits[:, :1].sigmoid(), strict=True)
        aims = torch.cat([self._aim.follow(ends, long_axis, period) for ends, long_axis in each])
        return Found(Window.around(aims, self._overview.mirrored[None]), survey.view_logits.clone())

    def sharpened(self, found: Found, picture: torch.Tensor, close_up: CloseUpNet) -> Found:
        """For a single picture, which has no other frames to steady its aim, so the close-up aims itself."""
        for _ in range(_OWN_LOOKS):
            maps = heatmaps(close_up(picture, self._sector, found.window).heatmap_logits)
            aim = self._aim.ends.lerp_(found.window.to_plane(calipers_in_line(maps))[:, ::3], 0.5)
            found = found._replace(window=Window.around(aim, self._overview.mirrored[None]))
        return found


def readings_of(maps: torch.Tensor, found: Found, close: CloseUpOutput, recording: Recording) -> Reading:
    """From the close-up's heatmaps (frames, 4, *CLOSE_UP_GRID). Every field starts with the frames."""
    inside = calipers_in_line(maps)
    places, ruler = found.window.to_plane(inside), Ruler(recording)
    # The calipers run down the window, so only their spread in that direction blurs a length.
    offsets = centres(CLOSE_UP_GRID[0], maps.device) - inside[..., :1]
    variances = (maps.sum(dim=-1) * offsets.square()).sum(dim=-1) * found.window.axes[:, 0].square().sum(
        1, True
    )
    long_axis, mirrored = found.view_logits.unbind(1)
    return Reading(
        each=(lengths := ruler.between(places)),
        pooled=lengths,
        points=on_grid(recording.sector, places),
        deviation=ruler.in_order((variances[:, 1:] + variances[:, :-1]).sqrt()),
        view=torch.stack([(close.long_axis_logit + long_axis) / 2, mirrored], dim=1).sigmoid(),
        mitral_opening=close.opening_logit.sigmoid(),
    )


class CascadeTask:
    """As in the paper: heatmaps are averaged over the images, and each caliper is a centre of mass.

    All the images of a frame share one window, which takes no gradient, so only the close-up is
    differentiated.
    """

    def __init__(self, network: CascadeNet, recording: Recording) -> None:
        device = network.close_up.view.weight.device
        self.network, self._recording, self._ruler = network, recording, Ruler(recording)
        self._finder, self._guide = (
            Finder(network.overview, recording.sector),
            PeakGuide(CLOSE_UP_GRID, device),
        )
        self._survey = Replayed(self._finder.survey, device)
        self._found: Found | None = None
        self._second_calipers: torch.Tensor | None = None
        """The overview's, if it read the last frame."""
        self._frame, self._disagreement = -1, 0.0

    def __call__(self, images: torch.Tensor) -> Reading:
        return self.read(images, self.find(images.detach().mean(dim=0, keepdim=True)))

    @property
    def is_settled(self) -> bool:
        """Whether the frames to come can do with the aim of those before them."""
        return self._frame >= _SETTLING - 1

    def is_due(self, offset: int = 0) -> bool:
        """Whether the overview reads the frame that lies `offset` frames after the last."""
        return self._frame + offset < _SETTLING or (self._frame + offset) % _PERIOD == 0

    def find(self, image: torch.Tensor) -> Found:
        """Move on to the next frame, whose `image` is (1, depths, lines)."""
        self._frame, self._second_calipers = self._frame + 1, None
        if self._found is None or self.is_due():
            survey = self._survey(image)
            self._found = self._finder.follow(survey, 1 if self._frame < _SETTLING else _PERIOD)
            self._second_calipers = survey.calipers[0]
        return self._found

    def disagreement(self, lvid: float) -> float:
        """Of the overview with the last frame's `lvid`. It is held between the overview's looks."""
        if self._second_calipers is not None:
            self._disagreement = float(
                relative_gap(lvid, float(self._ruler.between(self._second_calipers)[0]))
            )
        return self._disagreement

    def read(self, images: torch.Tensor, found: Found) -> Reading:
        close = self.network.close_up(images, self._recording.sector, found.window)
        maps = heatmaps(self._guide(close.heatmap_logits))
        judged = close._replace(
            long_axis_logit=close.long_axis_logit.mean(0, True),
            opening_logit=close.opening_logit.mean(0, True),
        )
        pooled = readings_of(maps.mean(0, True), found, judged, self._recording)
        each = (
            pooled.each
            if len(maps) == 1
            else self._ruler.between(found.window.to_plane(calipers_in_line(maps)))
        )
        return pooled.of_frame(0).applied(torch.Tensor.detach)._replace(each=each)
