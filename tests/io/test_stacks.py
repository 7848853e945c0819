"""Ultrasound that comes as arrays, stacks and folders."""

import h5py
import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.io.writers import SECTOR, cut, fan_clip, to_rgb, write_dicom, write_metaimage, write_pictures
from workbench.core.errors import InputError
from workbench.echo.resample import sector_mask
from workbench.io import Ambiguous, Hints, can_read, open_input, opened, read, read_kspace, read_screen
from workbench.io.convert import to_grid
from workbench.io.stack import as_pictures

FRAMES = fan_clip(count=11)


def save_array(path, values):
    with path.open("wb") as file:
        np.save(file, values)
    return path


def save_nifti(path, values, spacing=(1, 1, 1)):
    nibabel.save(nibabel.Nifti1Image(values, np.diag([*spacing, 1])), path)
    return path


def save_lzw(path):
    first, *others = map(Image.fromarray, FRAMES)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


def save_zea(path, **datasets):
    with h5py.File(path, "w") as file:
        file.attrs["probe"] = "generic"
        file.update({f"data/{name}": values for name, values in datasets.items()})
    return path


def save_as_dcm2niix(path):
    """Colour as records, and the bottom row first."""
    records = to_rgb(FRAMES[:, ::-1]).view([(name, "u1") for name in "RGB"])[..., 0]
    save_nifti(path.with_suffix(".nii"), records.T).rename(path)


WRITERS = {
    "clip é.NPY": lambda path: save_array(path, FRAMES),
    "frames_last.npy": lambda path: save_array(path, np.moveaxis(FRAMES, 0, -1) / 255),
    "colour.npz": lambda path: np.savez(path, video=to_rgb(FRAMES), rate=30),
    "torch_video.npy": lambda path: save_array(path, to_rgb(FRAMES).transpose(0, 3, 1, 2)),
    "colour_first.npy": lambda path: save_array(path, np.moveaxis(to_rgb(FRAMES), -1, 0) / 255),
    "dcm2niix.Nii": save_as_dcm2niix,
    "second.nii": lambda path: nibabel.save(nibabel.Nifti2Image(FRAMES.T, np.eye(4)), path),
    "large_imagej.tif": lambda path: tifffile.imwrite(path, FRAMES, imagej=True, truncate=True),
    "a.nii.gz": lambda path: save_nifti(path, FRAMES.T),
    "rows_first.nii": lambda path: save_nifti(path, np.moveaxis(FRAMES, 0, -1)),
    "frames_first.nii": lambda path: save_nifti(path, FRAMES),
    "a.mat": lambda path: scipy.io.savemat(path, {"clip": to_rgb(FRAMES).transpose(1, 2, 3, 0)}),
    "a.mha": lambda path: write_metaimage(path, FRAMES, compressed=True),
    "a.mhd": lambda path: write_metaimage(path, FRAMES),
    "a.TIF": lambda path: tifffile.imwrite(path, FRAMES),
    "lzw.tiff": save_lzw,
    "a.hdf5": lambda path: save_zea(path, image_sc=FRAMES),
    "frames": lambda path: write_pictures(path, FRAMES),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_frames_in_order_and_invents_nothing(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert can_read(tmp_path / name)
    with opened(tmp_path / name) as clip:
        np.testing.assert_array_equal([image.convert("L") for image in clip.frames(range(11))], FRAMES)
    assert (clip.count, clip.times_s, clip.layout.cm_per_pixel) == (11, None, None)


@pytest.mark.parametrize("write", [save_nifti, write_metaimage])
def test_spacing_gives_scale_and_aspect(tmp_path, write):
    frames = FRAMES[:4, :, ::2]
    if write is save_nifti:
        path = write(tmp_path / "a.nii", frames.T, (0.6, 0.3, 1))
    else:
        path = write(tmp_path / "a.mha", frames, "0.6 0.3 1")
    recording = open_input(path, limit=2)
    assert recording.cm_per_pixel == pytest.approx((0.03, 0.06))
    assert recording.sector.angles == pytest.approx(SECTOR.angles, abs=0.02)
    assert len(recording.frames) == 2


@settings(max_examples=10)
@given(
    st.sampled_from([(0, 1), (0, 1.02), (0, 255), (0, 4095), (-1, 1), (-60, 0), (-80, 0)]), st.integers(0, 99)
)
def test_any_range_of_values_gives_the_same_greys(levels, seed):
    greys = np.random.default_rng(seed).integers(0, 256, (3, 40, 40))
    values = levels[0] + greys / 255 * (levels[1] - levels[0])
    np.testing.assert_array_equal(
        list(as_pictures(3, lambda indices: iter(values[indices]))([0, 1, 2])), greys
    )


def test_nan_is_background_outside_the_fan_and_damage_inside(tmp_path):
    values = np.where(sector_mask(SECTOR, FRAMES.shape[1:]), FRAMES[:4], np.nan)
    assert read(save_array(tmp_path / "a.npy", values)).frames[:, 200].mean() == pytest.approx(110, abs=5)
    values[2, 100, 120] = np.nan
    with pytest.raises(InputError, match=r"b\.npy: holds NaN"):
        read(save_array(tmp_path / "b.npy", values))


def test_black_frames_at_the_start_keep_their_place(tmp_path):
    recording = read(write_pictures(tmp_path / "clip", [*FRAMES[:8] * 0, *FRAMES[:5]], ".JPG"))
    assert recording.frames.any(axis=(1, 2)).tolist() == [False] * 8 + [True] * 5
    assert recording.sector.angles == pytest.approx(SECTOR.angles, abs=0.02)


def test_bytes_without_a_sector_could_be_either_kind(tmp_path):
    disc = np.hypot(*(np.indices((64, 64)) - 32)) < 25
    path = save_array(tmp_path / "a.npy", (FRAMES[:4, 60:124, 90:154] // 8 + 100) * disc)
    with pytest.raises(Ambiguous, match="`kind`") as error:
        open_input(path)
    assert (error.value.hint, error.value.choices) == ("kind", ("kspace", "echo"))
    assert open_input(path, hints=Hints(kind="kspace")).images.shape == (1, 4, 64, 64)
    assert read_kspace(path).images.shape == (1, 4, 64, 64)


def test_kind_hint_outranks_the_key_cine(tmp_path):
    np.savez(tmp_path / "a.npz", cine=FRAMES[:3])
    assert len(open_input(tmp_path / "a.npz", hints=Hints(kind="echo")).frames) == 3
    with pytest.raises(InputError, match="holds MRI"):
        read(tmp_path / "a.npz")


def test_echo_file_is_not_kspace(tmp_path):
    with pytest.raises(InputError, match=r"a\.dcm: holds ultrasound"):
        read_kspace(write_dicom(tmp_path / "a.dcm", FRAMES))
    with pytest.raises(InputError, match=r"a\.npy: holds ultrasound"):
        read_kspace(save_array(tmp_path / "a.npy", FRAMES[:3]))


def test_zea_polar_data_alone_in_decibels(tmp_path):
    ramp = np.broadcast_to(np.linspace(-60, 0, 256)[:, None], (2, 256, 256))
    path = save_zea(tmp_path / "a.hdf5", image=ramp)
    with pytest.raises(Ambiguous, match="does not give their angles"):
        read(path)
    recording, screen = read(path, angles=(-0.6, 0.6)), read_screen(path, Hints(angles="-0.6,0.6"))
    np.testing.assert_array_equal(recording.frames[1, :, 9], np.arange(256))
    assert screen.shape == (*recording.shape, 3)
    assert screen[200, 144, 0] == pytest.approx(200, abs=1)


def save_header(path, shape):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})


def save_with_masks(folder):
    for path in list(write_pictures(folder, FRAMES).iterdir()):
        path.with_stem(f"{path.stem}_mask").write_bytes(path.read_bytes())


def save_vast(folder):
    """Past Pillow's own limit on pixels."""
    path = write_pictures(folder, FRAMES[:2], ".bmp") / "frame0.bmp"
    content = path.read_bytes()
    path.write_bytes(content[:18] + (20_000).to_bytes(4, "little") * 2 + content[26:])


def damaged(name):
    def make(path):
        WRITERS[name](path)
        cut(path, 0.5)

    return make, "truncated"


BAD_INPUTS = {
    **{name: damaged(name) for name in WRITERS if name not in ("frames", "a.mhd")},
    "raw.mhd": (lambda path: cut(write_metaimage(path, FRAMES).with_suffix(".raw"), 0.5), "truncated"),
    "alone.mhd": (lambda path: write_metaimage(path, FRAMES).with_suffix(".raw").unlink(), "not beside it"),
    "cut_frame": (
        lambda path: cut(write_pictures(path, FRAMES) / "frame3.png", 0.5),
        r"frame3\.png.*truncated",
    ),
    "sizes": (lambda path: write_pictures(path, [FRAMES[0], FRAMES[1, 9:]]), "from 240 x 180 to 240 x 171"),
    "with_masks": (save_with_masks, r"frame0\.png and frame0_mask\.png: .*more than one series"),
    "cut.png": (lambda path: (Image.fromarray(FRAMES[0]).save(path), cut(path, 0.5)), "truncated"),
    "pickle.npy": (lambda path: save_array(path, np.array([{}])), "pickled"),
    "text.npy": (lambda path: save_array(path, np.full((40, 40), "a")), "not hold numbers"),
    "line.npy": (lambda path: save_array(path, np.arange(99)), "not that of an image"),
    "huge.npy": (lambda path: save_header(path, (99_999, 999, 999)), "limit is 8 GB"),
    "wide.tif": (lambda path: tifffile.imwrite(path, np.zeros((8, 9000), np.uint8)), "limit is 8192"),
    "vast": (save_vast, "limit is 8192"),
    "long.dcm": (lambda path: write_dicom(path, np.zeros((100_001, 2, 2), np.uint8)), "limit is 100,000"),
    "channels.hdf5": (lambda path: save_zea(path, raw_data=FRAMES), "beamformed"),
}


@pytest.mark.parametrize("name", BAD_INPUTS)
def test_bad_input_gets_one_line_and_nothing_else(tmp_path, capfd, recwarn, name):
    make, cause = BAD_INPUTS[name]
    make(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as error:
        open_input(tmp_path / name)
    assert "\n" not in str(error.value)
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


@pytest.mark.parametrize("name", ["polar_zea004.hdf5", "polar_zea018.hdf5", "polar_zea018_gzip.hdf5"])
def test_real_zea_files_give_their_polar_frames(real_data, name):
    recording, truth = read(real_data / "zea" / name), np.load(real_data / "zea/polar_truth.npz")
    np.testing.assert_array_equal(
        recording.frames, [to_grid(Image.fromarray(frame)) for frame in truth["polar"]]
    )
    assert recording.shape == truth["cartesian"].shape[1:]
    assert (*recording.sector.apex, *recording.sector.radii) == pytest.approx((0, 46, 0, 64), abs=1.5)
    # zea puts the centres of the outermost of its 48 lines at 45 degrees.
    first, last = np.linspace(*recording.sector.angles, 2 * 48 + 1)[[1, -2]]
    assert np.degrees([first, last]) == pytest.approx((-45, 45), abs=0.5)
    assert "synthetic" not in " ".join(recording.notes)
