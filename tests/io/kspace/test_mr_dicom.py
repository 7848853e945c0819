import shutil

import numpy as np
import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.fileset import FileSet

from tests.io.writers import cut, write_dicom
from workbench.core.errors import InputError
from workbench.io import can_read, open_input, read, read_kspace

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


CINE = IMAGES.reshape(6, 12, 16)
TIMES_S = np.arange(6) * 0.04


def write_series(folder, name, tags_of, images=CINE):
    """With names that run against time."""
    for frame, image in enumerate(images):
        write_dicom(folder / f"{name}{9 - frame}", image[None], **PLANE | tags_of(frame))
    return folder


def assert_is_the_cine(result, times_s=TIMES_S):
    np.testing.assert_array_equal(result.images, CINE[None])
    assert result.times_s == pytest.approx(times_s)


@pytest.mark.parametrize("part", ["PHASE", "REAL", "IMAGINARY"])
def test_an_enhanced_file_gives_only_its_magnitude_frames(tmp_path, part):
    groups = [
        item(
            MRImageFrameTypeSequence=[item(ComplexImageComponent=component)],
            CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=40.0 * frame)],
        )
        for component in (part, "MAGNITUDE")
        for frame in range(6)
    ]
    frames = np.concatenate([CINE + 1, CINE])
    path = write_dicom(tmp_path / "a", frames, PerFrameFunctionalGroupsSequence=groups, **PLANE)
    assert_is_the_cine(open_input(path))


def test_ge_phase_images_are_no_frames(tmp_path):
    write_series(tmp_path, "a", lambda frame: {"TriggerTime": 40 * frame}, CINE + 1)
    for path in tmp_path.iterdir():
        dataset = dcmread(path)
        dataset.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", 1)
        dataset.save_as(path)
    assert_is_the_cine(open_input(write_series(tmp_path, "b", lambda frame: {"TriggerTime": 40 * frame})))


@pytest.mark.parametrize("tag", ["TriggerTime", "InstanceNumber"])
@pytest.mark.parametrize("copied", [2, 6])
def test_copies_are_no_frames_whatever_their_uids(tmp_path, tag, copied):
    write_series(tmp_path, "a", lambda frame: {tag: 40 * frame})
    write_series(tmp_path, "b", lambda frame: {tag: 40 * frame, "SOPInstanceUID": "4.5"}, CINE[:copied])
    assert_is_the_cine(open_input(tmp_path), TIMES_S if tag == "TriggerTime" else None)


@pytest.mark.parametrize(
    ("unwanted", "wanted"),
    [
        ({"EchoNumbers": 2}, {"EchoNumbers": 1}),
        ({"ImageType": ["DERIVED", "PRIMARY", "M"]}, {"ImageType": ["ORIGINAL", "PRIMARY", "M"]}),
        ({"SeriesInstanceUID": "1.1"}, {"SeriesInstanceUID": "1.2"}),
        ({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}),
    ],
)
def test_two_cines_in_one_place_are_not_interleaved(tmp_path, unwanted, wanted):
    write_series(tmp_path, "a", lambda frame: unwanted | {"TriggerTime": 40 * frame}, CINE + 1)
    write_series(tmp_path, "b", lambda frame: wanted | {"TriggerTime": 40 * frame})
    assert_is_the_cine(open_input(tmp_path))


def test_two_cines_that_no_tag_tells_apart_are_refused(tmp_path):
    for name, images in (("a", CINE), ("b", CINE + 1)):
        write_series(tmp_path, name, lambda frame: {"TriggerTime": 40 * frame}, images)
    with pytest.raises(InputError, match="no tag tells them apart"):
        open_input(tmp_path)


@pytest.mark.parametrize(
    ("tags_of", "times_s"),
    [
        (lambda frame: {"TemporalPositionIdentifier": frame + 1}, None),
        (lambda frame: {"AcquisitionTime": f"120000.{4 * frame:02}", "InstanceNumber": frame}, TIMES_S),
        (lambda frame: {"AcquisitionTime": f"120000.{4 * frame:02}", "InstanceNumber": 1}, TIMES_S),
    ],
)
def test_a_scan_over_several_beats_is_not_sorted_by_trigger_time(tmp_path, tags_of, times_s):
    write_series(tmp_path, "a", lambda frame: tags_of(frame) | {"TriggerTime": 40 * (frame % 3)})
    assert_is_the_cine(open_input(tmp_path), times_s)


@pytest.mark.parametrize(("frames", "shape"), [([0, 1, 2, 3, 4], (2, 5)), ([0, 1, 3, 4, 5], (1, 6))])
def test_a_slice_with_fewer_phases_is_used_unless_it_has_a_gap(tmp_path, frames, shape):
    write_series(tmp_path, "a", lambda frame: {"TriggerTime": 40 * frame, "SliceLocation": 0})
    write_series(tmp_path, "b", lambda at: {"TriggerTime": 40 * frames[at], "SliceLocation": 8}, CINE[frames])
    np.testing.assert_array_equal(open_input(tmp_path).images, np.stack([CINE[: shape[1]]] * shape[0]))


def test_secondary_captures_in_colour_are_ordered_by_name(tmp_path):
    greys = (CINE // 4).astype(np.uint8)
    for frame, image in enumerate(greys):
        write_dicom(tmp_path / f"IM{3 * frame}", np.stack([image[None]] * 3, axis=-1), Modality="OT")
    np.testing.assert_array_equal(read_kspace(tmp_path).images[0], greys)


def test_files_with_no_preamble(tmp_path):
    for path in write_series(tmp_path, "a", lambda frame: {"TriggerTime": 40 * frame}).iterdir():
        dataset = dcmread(path)
        dataset.preamble = None
        del dataset.file_meta
        dataset.save_as(path, implicit_vr=True, little_endian=True)
    assert_is_the_cine(open_input(tmp_path))


def test_a_disc_opens_from_its_dicomdir(tmp_path):
    study = {
        "PatientID": "0",
        "StudyDate": "20200101",
        "StudyTime": "1200",
        "StudyID": "1",
        "SeriesNumber": 1,
    }
    study |= {"SOPClassUID": uid.MRImageStorage, "StudyInstanceUID": "1.1", "SeriesInstanceUID": "1.2"}
    write_series(
        tmp_path,
        "a",
        lambda frame: (
            study | {"TriggerTime": 40 * frame, "InstanceNumber": 1, "SOPInstanceUID": f"2.{frame}"}
        ),
    )
    disc = FileSet()
    for path in list(tmp_path.iterdir()):
        disc.add(path)
    disc.write(tmp_path / "disc")
    assert_is_the_cine(open_input(tmp_path / "disc" / "DICOMDIR"))
