import shutil

import numpy as np
import pytest
from pydicom import Dataset

from tests.io.writers import cut, write_dicom
from workbench.core.errors import InputError
from workbench.io import can_read, open_input, read

IMAGES = np.random.default_rng(0).integers(0, 900, (2, 3, 12, 16), dtype=np.uint16)
PLANE = {"Modality": "MR", "PixelSpacing": [1.5, 2], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}


@pytest.fixture
def folder(tmp_path):
    """Each slice its own series, with file names in no useful order, beside a localiser and phase images."""
    folder = tmp_path / "Doe é"
    folder.mkdir()
    for place, frame in np.ndindex(2, 3):
        tags = PLANE | {"ImagePositionPatient": [0, 0, 8 * place], "TriggerTime": 10 + 40 * frame}
        image = IMAGES[place, frame, None]
        write_dicom(folder / f"{9 - frame}{9 - place}", image, SeriesNumber=9 - place, **tags)
        write_dicom(
            folder / f"P{frame}{place}",
            image * 0,
            SeriesNumber=20,
            ImageType=["ORIGINAL", "PRIMARY", "P"],
            **tags,
        )
    write_dicom(folder / "0", IMAGES[0, :1, :8], Modality="MR")
    return folder


def test_folder_or_zip_is_sorted_by_position_and_time(folder):
    for path in (folder, shutil.make_archive(folder, "zip", folder)):
        result = open_input(path)
        assert can_read(path)
        np.testing.assert_array_equal(result.images, IMAGES)
        assert (*result.cm_per_pixel, *result.times_s) == pytest.approx((0.15, 0.2, 0, 0.04, 0.08))
        assert not result.has_phase
        assert "Doe" not in " ".join(result.notes)


def test_one_file_with_phase_encoding_along_its_rows(tmp_path):
    path = write_dicom(tmp_path / "a", IMAGES[0, :1], InPlanePhaseEncodingDirection="ROW", **PLANE)
    result = open_input(path)
    np.testing.assert_array_equal(result.images[0, 0], IMAGES[0, 0].T)
    assert result.cm_per_pixel == pytest.approx((0.2, 0.15))
    with pytest.raises(InputError, match="not ultrasound"):
        read(path)


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def test_enhanced_multi_frame(tmp_path):
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 8 * place])],
            CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=40.0 * frame)],
        )
        for frame, place in np.ndindex(3, 2)
    ]
    frames = IMAGES.swapaxes(0, 1).reshape(6, 12, 16)
    result = open_input(write_dicom(tmp_path / "a", frames, PerFrameFunctionalGroupsSequence=groups, **PLANE))
    np.testing.assert_array_equal(result.images, IMAGES)
    assert result.times_s == pytest.approx([0, 0.04, 0.08])


def test_truncated_image(folder):
    cut(folder / "99", 0.9)
    with pytest.raises(InputError, match="truncated"):
        open_input(folder)
