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
from workbench.echo.window import Aim, Window, centres, in_plane, on_grid

_OWN_LOOKS = 2
_SETTLING, _PERIOD = 7, 3
"""The overview reads each of a scan's first frames, then one in a few, as a ventricle stays in place."""


def is_due(frame: int, lag: int = 0) -> bool:
    """Whether the overview reads a frame, or did `lag` frames before it."""
    return frame < _SETTLING or (frame - lag) % _PERIOD == 0


class Found(NamedTuple):
    """What the overview makes of some frames. Every field starts with the frames."""

    window: Window
    view_logits: torch.Tensor
    """(frames, 2): is it a parasternal long axis, and is it mirrored."""


class Finder:
    """Aims a window at the ventricle in each frame of one scan, which must come in order."""

    def __init__(self, network: LandmarkNet, sector: Sector) -> None:
        self._overview, self._sector = Overview(network), sector
        self._aim, self._frame = Aim.unset(1, device := network.view.weight.device), 0
        self._survey_one = Replayed(self._survey, device)

    @torch.no_grad()
    def _survey(self, frames: torch.Tensor) -> torch.Tensor:
        """(frames, 5, 2): the calipers in the plane, then the logits of the view."""
        logits, view_logits = self._overview(frames)
        places = in_plane(self._sector, centre_of_mass(heatmaps(logits)))
        return torch.cat([places, view_logits[:, None]], dim=1)

    def _follow(self, survey: torch.Tensor, frames: int) -> None:
        self.calipers = survey[:4].clone()
        """(4, 2) in the plane, by the overview."""
        aim = self._aim.follow(survey[None, :4:3], survey[None, 4, 0].sigmoid(), frames)
        self._found = Found(Window.around(aim, self._overview.mirrored[None]), survey[None, 4].clone())

    def run_up(self, frames: torch.Tensor) -> None:
        """Aim by some frames that are not the scan's next."""
        for survey in self._survey(frames):
            self._follow(survey, 1)

    def __call__(self, frames: torch.Tensor) -> Found:
        numbers, each = range(self._frame, self._frame + len(frames)), []
        if due := [frame for number, frame in zip(numbers, frames, strict=True) if is_due(number)]:
            surveys = iter((self._survey_one if len(frames) == 1 else self._survey)(torch.stack(due)))
        for number in numbers:
            if is_due(number):
                self._follow(next(surveys), 1 if number < _SETTLING else _PERIOD)
            each.append((*self._found.window, self._found.view_logits))
        self._frame, self.is_fresh = numbers.stop, is_due(numbers[-1])
        centre, axes, view_logits = map(torch.cat, zip(*each, strict=True))
        return Found(Window(centre, axes), view_logits)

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
        self.network, self._recording = network, recording
        self.find, self._ruler = Finder(network.overview, recording.sector), Ruler(recording)
        self._disagreement = 0.0
        self._guide = PeakGuide(CLOSE_UP_GRID, network.close_up.view.weight.device)

    def __call__(self, images: torch.Tensor) -> Reading:
        return self.read(images, self.find(images.detach().mean(dim=0, keepdim=True)))

    def disagreement(self, lvid: float) -> float:
        """Of the overview with the last frame's `lvid`, over the larger. It is held between its looks."""
        if self.find.is_fresh:
            second = float(self._ruler.between(self.find.calipers)[0])
            self._disagreement = abs(second - lvid) / max(second, lvid, 1e-9)
        return self._disagreement

    def read(self, images: torch.Tensor, found: Found) -> Reading:
        close = self.network.close_up(images, self._recording.sector, found.window)
        maps = heatmaps(self._guide(close.heatmap_logits))
        with torch.no_grad():
            judged = close._replace(
                long_axis_logit=close.long_axis_logit.mean(0, True),
                opening_logit=close.opening_logit.mean(0, True),
            )
            pooled = readings_of(maps.mean(0, True), found, judged, self._recording).of_frame(0)
        return pooled._replace(each=self._ruler.between(found.window.to_plane(calipers_in_line(maps))))
