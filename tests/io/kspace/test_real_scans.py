import shutil

import numpy as np
import pytest
import scipy.io

from tests.io.writers import cut
from workbench.core.errors import InputError
from workbench.io import Hints, open_input
from workbench.mri.fourier import to_spectrum

# Rows and columns, coils, the share acquired, and cm a pixel.
SCANS = {
    "brain8.cfl": ((230, 180), 8, 0.127, None),
    "brain_sim.h5": ((256, 256), 1, 1, None),
    "grappa2.h5": ((256, 256), 4, 142 / 256, (0.1, 0.1)),
    "head.mat": ((256, 256), 1, 1, None),
    "knee.mat": ((332, 640), 1, 1, None),
    "koma.mrd": ((101, 101), 1, 1, None),
    "siemens_gre.dat": ((160, 160), 2, 1, (0.125, 0.125)),
}


@pytest.mark.parametrize("name", SCANS)
def test_opens_with_a_centred_object_on_a_dark_ground(real_data, name):
    scan = open_input(real_data / "formats/kspace" / name)
    shape, coils, share, scale = SCANS[name]
    assert (scan.images.shape, scan.coils, scan.cm_per_pixel) == ((1, 1, *shape), coils, scale)
    assert scan.acquired.mean() == pytest.approx(share, abs=0.001)
    image = np.abs(scan.images[0, 0])
    # Aliasing and ghosts would light the first rows.
    assert (
        image[:5, :20].mean()
        < 0.2 * image[shape[0] // 4 : -shape[0] // 4, shape[1] // 4 : -shape[1] // 4].mean()
    )
    assert not any("centre line" in note for note in scan.notes)


def test_undersampled_phantom_has_no_ghost(real_data):
    image = np.abs(open_input(real_data / "formats/kspace/grappa2.h5").images[0, 0])
    skull_row = image[:60, 118:138].mean(axis=1).argmax()
    rim, ghost = image[skull_row, 118:138].mean(), image[skull_row + 128, 118:138].mean()
    assert ghost < 0.3 * rim


def test_square_head_is_turned_so_that_its_filtered_readout_runs_along_the_rows(real_data):
    path = real_data / "formats/kspace/head.mat"
    stored = scipy.io.loadmat(path)["data"]
    np.testing.assert_allclose(
        to_spectrum(open_input(path).images[0, 0]), stored.T, atol=1e-5 * abs(stored).max()
    )


def test_dicom_slice_matches_its_repacked_cine(real_data):
    scan = open_input(real_data / "formats/kspace/sunnybrook_slice_dicom.zip")
    cine = open_input(real_data / "mri/cine/SCD0000101.npz")
    assert any(np.array_equal(scan.images[0], images) for images in cine.images)
    assert scan.cm_per_pixel == pytest.approx(cine.cm_per_pixel)


def test_truncated_twix(real_data, tmp_path):
    shutil.copyfile(real_data / "formats/kspace/siemens_gre.dat", tmp_path / "a.DAT")
    with pytest.raises(InputError, match="truncated"):
        open_input(cut(tmp_path / "a.DAT", 0.8))


@pytest.mark.parametrize("name", ["cine/SCD0000501", "cine/bivme_patient1", "measured/free_breathing"])
def test_real_cines_come_back_centred_from_either_convention(real_data, name):
    frame = open_input(real_data / f"mri/{name}.npz", limit=1).cine()[0]
    for spectrum in (to_spectrum(frame), np.fft.fftshift(np.fft.fft2(frame, norm="ortho"))):
        found = open_input(spectrum, hints=Hints(axes="y,x")).images[0, 0]
        np.testing.assert_allclose(found, frame, atol=1e-4 * np.abs(frame).max())
