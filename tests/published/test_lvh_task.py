import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from tests.published.networks import noise, randomised
from workbench.echo import lvh_task
from workbench.echo.canvas import Canvas, screen_box, sector_box
from workbench.echo.lvh_task import LvhTask, make_lvh_task
from workbench.echo.recording import Recording
from workbench.echo.sector import Sector
from workbench.published.deeplab import OriginalLvhNet, ZeaLvhNet

CPU = torch.device("cpu")
SECTOR = Sector(apex=(5, 300), angles=(-0.5, 0.7), radii=(20, 420), aspect=1.1)
RECORDING = Recording(np.zeros((1, 256, 256), np.uint8), SECTOR, (440, 640), cm_per_pixel=(0.04, 0.044))
POINTS = np.array([[70.0, 150], [105, 140], [165, 120], [205, 112]])
GRID = np.indices((256, 256))


def spots(points, width=4.0):
    """A polar image with a round spot, `width` pixels in standard deviation, at each depth and line."""
    plane = np.stack(SECTOR.to_plane(*GRID), axis=-1)
    centres = np.stack(SECTOR.to_plane(*points.T), axis=-1)
    squares = ((plane[:, :, None] - centres) ** 2).sum(axis=-1)
    return torch.tensor(np.exp(-squares / (2 * width**2)).sum(axis=-1), dtype=torch.float32)


def true_lengths(points):
    ivs, lvid, lvpw = 0.04 * np.hypot(*np.diff(SECTOR.to_plane(*points.T)))
    return [lvid, ivs, lvpw]


def spot_reader(kind, background=0.0):
    """A network of either convention whose heatmaps are the four spots of its input, deepest first."""

    class SpotReader(kind):
        def __init__(self):
            nn.Module.__init__(self)

        def forward(self, images):
            lit = images.amax(dim=(0, 2)) > 1e-3
            number = (lit & ~lit.roll(1)).cumsum(dim=0) * lit
            bands = (number == torch.tensor([4, 3, 2, 1])[:, None])[..., None]
            return torch.where(bands, images[:, None], background)

    return SpotReader()


@pytest.mark.parametrize(("kind", "background"), [(ZeaLvhNet, -1.0), (OriginalLvhNet, 0.29)])
def test_planted_points_give_their_places_lengths_and_saliency(kind, background):
    images = spots(POINTS)[None].requires_grad_()
    task = LvhTask(spot_reader(kind, background), RECORDING, CPU)
    reading = task(images)
    assert_allclose(reading.points, POINTS, atol=0.25)
    assert_allclose(reading.pooled, true_lengths(POINTS), atol=0.015)
    assert_allclose(reading.each.detach()[0], reading.pooled)
    assert reading.view.tolist() == [1, 0]
    (gradient,) = torch.autograd.grad(reading.each[0, 1], images)
    assert [bool(gradient[0, int(d) + 1, int(line)]) for d, line in POINTS] == [True, True, False, False]


def test_the_deviation_is_the_heatmaps_spread_along_each_length():
    reading = LvhTask(spot_reader(ZeaLvhNet), RECORDING, CPU)(spots(POINTS)[None])
    assert_allclose(reading.deviation, 0.04 * 4 * 2**0.5, rtol=0.05)


def test_the_pooled_reading_averages_heatmaps_and_not_lengths():
    moved = POINTS + np.array([[0, 0], [0, 0], [6, 0], [0, 0]])
    images = torch.stack([spots(POINTS), spots(moved) / 3])
    reading = LvhTask(spot_reader(ZeaLvhNet), RECORDING, CPU)(images)
    assert_allclose(reading.each, [true_lengths(POINTS), true_lengths(moved)], atol=0.01)
    assert_allclose(reading.pooled, true_lengths(0.75 * POINTS + 0.25 * moved), atol=0.01)


@pytest.mark.parametrize("kind", [ZeaLvhNet, OriginalLvhNet])
@pytest.mark.parametrize("count", [0, 3])
def test_an_empty_heatmap_is_no_view_and_nothing_is_nan(kind, count):
    images = spots(POINTS[:count])[None].requires_grad_()
    reading = LvhTask(spot_reader(kind), RECORDING, CPU)(images)
    assert reading.view.tolist() == [0, 0]
    given = (reading.each, reading.pooled, reading.points, reading.deviation, reading.view)
    assert all(part.isfinite().all() for part in (*given, *torch.autograd.grad(reading.each.sum(), images)))


def test_the_canvas_inverts_the_sector_and_has_a_gradient_at_the_apex():
    canvas = Canvas(SECTOR, sector_box(SECTOR), (64, 48), CPU)
    plane = torch.cat([100 * noise(20, 2), torch.zeros(1, 2)]).requires_grad_()
    cells = canvas.to_grid(plane)
    assert_allclose(cells.detach()[:-1].T, SECTOR.from_plane(*plane.detach().numpy()[:-1].T), atol=1e-3)
    assert torch.autograd.grad(cells.sum(), plane)[0].isfinite().all()


def test_the_squeezed_fan_fills_its_share_of_the_square():
    box = sector_box(SECTOR)
    assert_allclose(box, [(20 * np.cos(0.7), 420), 420 * np.sin([-0.5, 0.7])], atol=0.01)
    drawn = Canvas(SECTOR, box, (224, 224), CPU).draw(torch.ones(1, 256, 256))
    assert drawn.mean() == pytest.approx(0.6 * (420**2 - 20**2) / np.diff(box).prod(), abs=0.003)


@pytest.mark.parametrize(
    ("shape", "rows", "columns"), [((30, 60), (0, 30), (10, 50)), ((50, 40), (10, 40), (0, 40))]
)
def test_the_original_network_sees_the_middle_of_the_screen(shape, rows, columns):
    recording = Recording(RECORDING.frames, Sector((-0.5, -0.5), (-1, 1), (0, 30)), shape)
    assert_allclose(screen_box(recording, 4 / 3), [rows, columns])


def test_a_named_model_is_read_once_and_each_image_has_its_own_gradient(tmp_path, monkeypatch):
    loads = []
    monkeypatch.setattr(
        lvh_task, "load_lvh_network", lambda name: loads.append(name) or randomised(ZeaLvhNet())
    )
    (tmp_path / "model.weights.h5").touch()
    task, _ = (make_lvh_task(str(tmp_path), RECORDING, CPU) for _ in range(2))
    assert len(loads) == 1
    images = noise(2, 256, 256).sigmoid().requires_grad_()
    (gradient,) = torch.autograd.grad(task(images).each[0].sum(), images)
    assert gradient.isfinite().all()
    assert gradient[0].any()
    assert not gradient[1].any()
