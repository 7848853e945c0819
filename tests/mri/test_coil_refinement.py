import pytest
import torch

from sample_data.cine import simulate_cine
from workbench.mri.coil_refinement import refined
from workbench.mri.encoding import Measurement
from workbench.mri.masks.cines import own_sensitivities
from workbench.mri.masks.patterns import Budget, Pattern
from workbench.mri.physics import coil_array

ROWS, COLUMNS = 48, 40


def scanned(frames, calibration, fine_detail=0.0):
    """A heart in a field that the body overfills: its coil images, their true sensitivities and a mask."""
    truth = torch.from_numpy(simulate_cine(2, 12, 80, 1, phase=True).images[0, :frames, 14:62, 24:64])
    generator = torch.Generator().manual_seed(0)
    maps = coil_array(6, torch.linspace(-1, 1, ROWS), torch.linspace(-1, 1, COLUMNS), generator)
    maps = maps + fine_detail * torch.randn(maps.shape, dtype=maps.dtype, generator=generator)
    maps /= maps.norm(dim=0)
    budget = Budget(torch.ones(frames, ROWS, 1, dtype=torch.bool), 0.2 if frames > 1 else 0.5, calibration)
    return truth[:, None] * maps, maps, Pattern(0.6, stride=5).draw(budget, generator)


def unexplained(coil_images, maps):
    combined = (maps.conj() * coil_images).sum(dim=1, keepdim=True)
    return float((coil_images - maps * combined).norm() / coil_images.norm())


@pytest.mark.parametrize(("frames", "calibration", "left"), [(12, 0, 0.5), (1, 12, 0.8)])
def test_refined_maps_explain_the_lines_that_were_not_acquired_better_than_espirit(frames, calibration, left):
    coil_images, _, mask = scanned(frames, calibration)
    first = own_sensitivities(coil_images, mask)
    maps = refined(Measurement.of(coil_images, first, mask)).encoding.maps
    assert unexplained(coil_images, maps) < left * unexplained(coil_images, first)
    torch.testing.assert_close(maps.norm(dim=0), torch.ones(ROWS, COLUMNS))


def test_maps_with_detail_that_no_smooth_ones_can_match_are_kept():
    coil_images, maps, mask = scanned(12, 0, fine_detail=0.05)
    assert torch.equal(refined(Measurement.of(coil_images, maps, mask)).encoding.maps, maps)
