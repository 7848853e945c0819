import numpy as np
import pytest
import tifffile

from tests.io.writers import SHAPE, burn, cut, fan_clip, text_mask, write_dicom, write_pictures, write_video
from workbench.core.errors import InputError
from workbench.io.study import clips_in


def test_lists_the_clips_and_nothing_else(tmp_path):
    frames = fan_clip()
    (tmp_path / "day 2").mkdir()
    write_dicom(tmp_path / "IM10", frames[:3])
    write_dicom(tmp_path / "IM2", frames)
    write_video(tmp_path / "day 2" / "a.mp4", frames[:4])
    write_pictures(tmp_path / "day 2" / "frames", frames[:5], ".tif")
    write_dicom(tmp_path / "MR1", frames, Modality="MR")
    cut(write_dicom(tmp_path / "IM3", frames), 0.5)
    np.savez(tmp_path / "cine.npz", cine=frames)
    write_pictures(tmp_path / "web", frames[:2])
    for index in range(2):
        write_video(tmp_path / "web" / f"frame{index}.mp4", frames[:4])
    (tmp_path / "stacks").mkdir()
    for index in range(2):
        tifffile.imwrite(tmp_path / "stacks" / f"clip{index}.tif", frames)
    (tmp_path / "notes.txt").write_text("notes")
    listed = [(clip.path.name, clip.frames) for clip in clips_in(tmp_path)]
    assert listed[:4] == [("IM2", 6), ("IM10", 3), ("a.mp4", 4), ("frames", 5)]
    assert listed[4:] == [("clip0.tif", 6), ("clip1.tif", 6), ("frame0.mp4", 4), ("frame1.mp4", 4)]


def test_thumbnail_shows_the_scan_without_the_name_beside_it(tmp_path):
    write_dicom(tmp_path / "a.dcm", burn(fan_clip(), text_mask(SHAPE, "DOE JANE", 14, 22)))
    (clip,) = clips_in(tmp_path)
    assert (clip.thumbnail.dtype, clip.thumbnail.shape[1]) == (np.uint8, 128)
    assert not clip.thumbnail[:20, :40].any()
    assert clip.thumbnail[75:85, 50:78].mean() == pytest.approx(110, abs=15)


def test_missing_folder(tmp_path):
    with pytest.raises(InputError, match="nowhere: cannot be read"):
        clips_in(tmp_path / "nowhere")
