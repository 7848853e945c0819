"""DICOM as discs, archives and converters lay it out."""

import shutil

import numpy as np
import pydicom
import pytest
from pydicom import uid
from scipy import ndimage

from tests.io.writers import fan_clip, region, write_dicom, write_disc
from workbench import Hints, InputError, KSpace, read
from workbench.io import Ambiguous, can_read, open_input, opened
from workbench.io.datasets import left_out, list_clips
from workbench.io.listing import common_input
from workbench.io.study import clips_in

FRAMES = fan_clip(count=5)


def greys(path):
    with opened(path) as clip:
        return np.array([image.convert("L") for image in clip.frames(range(clip.count))])


@pytest.mark.parametrize("encoding", [(True, True), (False, True), (False, False), "meta"])
def test_a_data_set_with_no_preamble_reads_as_its_file_does(tmp_path, encoding):
    path = write_dicom(tmp_path / "IM1", FRAMES, [region()], FrameTime=20)
    if encoding == "meta":
        path.write_bytes(path.read_bytes()[132:])
    else:
        dataset = pydicom.Dataset(pydicom.dcmread(path))
        pydicom.dcmwrite(
            path, dataset, implicit_vr=encoding[0], little_endian=encoding[1], force_encoding=True
        )
    assert b"DICM" not in path.read_bytes()[:200]
    np.testing.assert_array_equal(greys(path), FRAMES)
    (entry,) = list_clips(tmp_path)
    assert (entry.read(1).cm_per_pixel, entry.read(2).fps) == ((0.03, 0.03), 50)


def test_the_index_of_one_clip_opens_it_but_not_a_stranger_beside_a_copy(tmp_path):
    index = write_disc(tmp_path, [FRAMES])
    np.testing.assert_array_equal(greys(index), FRAMES)
    with pytest.raises(InputError, match="files are not beside it"):
        read(shutil.copy(index, tmp_path))


def test_the_index_of_several_clips_lists_them(tmp_path):
    index = write_disc(tmp_path, [FRAMES, FRAMES[:3]])
    with pytest.raises(InputError, match=r"several clips.*IM000000, .*IM000001$"):
        read(index)
    assert [clip.frames for clip in clips_in(index)] == [5, 3]
    assert (len(list_clips(index)), left_out(index, list_clips(index))) == (2, [])


def write_captures(folder, frames=FRAMES, prefix="IM", tags=lambda index: {}):
    """Named in the reverse of their order."""
    folder.mkdir(exist_ok=True)
    usual = {"Modality": "OT", "NumberOfFrames": None, "SOPClassUID": uid.SecondaryCaptureImageStorage}
    for index, frame in enumerate(frames):
        own = {"InstanceNumber": index + 1, "SeriesInstanceUID": "1.3"} | tags(index)
        write_dicom(folder / f"{prefix}{len(frames) - index}", frame[None], **usual | own)
    return folder


TIMINGS = {
    "none": (lambda index: {}, None),
    "frame time": (lambda index: {"FrameTime": 25}, 40),
    "trigger": (lambda index: {"TriggerTime": 7 + 20 * index, "InstanceNumber": 1}, 50),
    "scanner's clock": (lambda index: {"ContentTime": f"120000.{40 * index:03}"}, 25),
    "exporter's clock": (lambda index: {"ContentTime": f"120000.{index**2 + 9 * index:03}"}, None),
    "a series each": (lambda index: {"SeriesInstanceUID": f"1.3.{index}"}, None),
}


@pytest.mark.parametrize("name", TIMINGS)
def test_a_file_for_each_frame_is_one_clip(tmp_path, name):
    tags, fps = TIMINGS[name]
    folder = write_captures(tmp_path / "cine", tags=tags)
    assert can_read(folder)
    np.testing.assert_array_equal(greys(folder), FRAMES)
    (entry,) = list_clips(tmp_path)
    assert (entry.name, len(entry.files), entry.read(2).fps) == ("cine", 5, pytest.approx(fps))


def test_a_copied_frame_counts_once_and_a_missing_one_leaves_a_gap(tmp_path):
    folder = write_captures(tmp_path / "cine", tags=lambda index: {"FrameTime": 20})
    (folder / "IM3").unlink()
    shutil.copy(folder / "IM2", folder / "IM2 copy")
    assert read(folder).times_s == pytest.approx([0, 0.02, 0.06, 0.08])
    assert [item[1:] for item in left_out(tmp_path, list_clips(tmp_path))] == [
        ("cine/IM2 copy", "is a copy of another frame")
    ]


def test_cines_that_share_a_folder_each_have_a_name(tmp_path):
    write_captures(tmp_path, FRAMES, "A")
    write_captures(tmp_path, FRAMES[1:], "B", lambda index: {"SeriesInstanceUID": "1.4"})
    assert [entry.name for entry in list_clips(tmp_path)] == ["A5..A1", "B4..B1"]
    np.testing.assert_array_equal(greys(tmp_path / "B4..B1"), FRAMES[1:])
    assert common_input(sorted(tmp_path.glob("B*"))) == tmp_path / "B4..B1"
    assert len(greys(tmp_path / "B4")) == 1


@pytest.mark.parametrize("differ_in", ["time", "view"])
def test_the_stills_of_an_examination_are_no_cine(tmp_path, differ_in):
    if differ_in == "time":
        write_captures(tmp_path, tags=lambda index: {"Modality": "US", "ContentTime": f"120{index}00"})
    else:
        anatomy = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(FRAMES.shape), (0, 12, 12))
        write_captures(tmp_path, FRAMES * (anatomy > -anatomy.std() / 2))
    assert len(list_clips(tmp_path)) == 5


def test_captures_that_show_no_sector_are_mri(tmp_path):
    disc = np.hypot(*(np.indices((64, 64)) - 32)) < 25
    images = (FRAMES[:, 60:124, 90:154] // 8 + 100) * disc
    scan = open_input(write_captures(tmp_path / "deep", images.astype(np.uint16) * 9))
    assert isinstance(scan, KSpace)
    assert np.corrcoef(np.abs(scan.images).ravel(), images.ravel())[0, 1] == pytest.approx(1)
    with pytest.raises(Ambiguous, match="may be MRI"):
        open_input(write_captures(tmp_path / "bytes", images))
    assert open_input(tmp_path / "bytes", hints=Hints(kind="kspace")).images.shape == (1, 5, 64, 64)
