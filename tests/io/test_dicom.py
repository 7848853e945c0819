import tracemalloc

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from tests.io.writers import SHAPE, fan_clip, region, to_rgb, write_dicom
from workbench.core.errors import InputError
from workbench.io import read
from workbench.io.dicom import open_dicom

RAMP = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (3, 16, 1))
RAMP[1:] //= np.array([2, 4], np.uint8)[:, None, None]
BLANK = np.zeros((4, *SHAPE), np.uint8)


@pytest.fixture
def opened(tmp_path):
    return lambda *args, **tags: open_dicom(write_dicom(tmp_path / "clip.dcm", *args, **tags))


def assert_shows(clip, expected, tolerance=0):
    shown = np.stack([image.convert("RGB") for image in clip.frames(range(clip.count))])
    np.testing.assert_allclose(shown, to_rgb(expected).astype(int), atol=tolerance)


@pytest.mark.parametrize("tag", ["YBR_FULL_422", "YBR_FULL", "RGB"])
@pytest.mark.parametrize("jpeg", [{"subsampling": 1}, {"keep_rgb": True}])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_grey_stays_grey_whatever_the_colour_tag_says(opened, tag, jpeg):
    assert_shows(opened(to_rgb(RAMP), jpeg=jpeg, PhotometricInterpretation=tag), RAMP, 2)


def test_uncompressed_luma_and_chroma(opened):
    frames = np.stack([RAMP, np.full_like(RAMP, 128), np.full_like(RAMP, 128)], axis=-1)
    assert_shows(opened(frames, PhotometricInterpretation="YBR_FULL"), RAMP)


def test_colours_do_not_depend_on_the_other_decoders(opened, monkeypatch):
    frames = to_rgb(RAMP)
    frames[:, 4:9, 21:30] = (250, 0, 0)
    clip = opened(frames, jpeg={"subsampling": 1})
    with_all = np.array(next(clip.frames([0])).convert("RGB"))
    decoder = pydicom.pixels.get_decoder(uid.JPEGBaseline8Bit)
    monkeypatch.setattr(decoder, "_available", {"pillow": decoder._available["pillow"]})
    np.testing.assert_array_equal(next(clip.frames([0])).convert("RGB"), with_all)
    assert with_all[6, 25] == pytest.approx((250, 0, 0), abs=12)


@pytest.mark.parametrize(
    ("dtype", "step", "syntax"),
    [
        ("u1", 1, uid.ExplicitVRLittleEndian),
        ("<u2", 256, uid.ExplicitVRLittleEndian),
        ("<u2", 1, uid.ExplicitVRLittleEndian),
        (">u2", 256, uid.ExplicitVRBigEndian),
    ],
)
def test_palette_is_applied(opened, dtype, step, syntax):
    table = (np.arange(255, -1, -1) * step).astype(dtype)
    tags = {}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 8 * table.itemsize]
        tags[f"{colour}PaletteColorLookupTableData"] = table.tobytes()
    assert_shows(opened(RAMP, syntax=syntax, PhotometricInterpretation="PALETTE COLOR", **tags), 255 - RAMP)


def test_deep_and_inverted_grey(opened):
    assert_shows(opened(RAMP.astype(np.uint16) * 16, BitsStored=12, HighBit=11), RAMP)
    assert_shows(opened(255 - RAMP, PhotometricInterpretation="MONOCHROME1"), RAMP)


def test_deflated_file(opened):
    assert_shows(opened(RAMP, syntax=uid.DeflatedExplicitVRLittleEndian), RAMP)


@pytest.mark.parametrize("declared", [None, 2, 3, 4])
@pytest.mark.parametrize("fragments", [1, 2])
def test_compressed_frames_are_counted_in_the_data(opened, declared, fragments):
    clip = opened(RAMP, jpeg={}, fragments=fragments, NumberOfFrames=declared)
    assert_shows(clip, RAMP, 2)
    assert any("frame count" in note for note in clip.notes) == (declared != 3)


@pytest.mark.parametrize("declared", [None, 4])
def test_uncompressed_frames_are_counted_in_the_data(opened, declared):
    assert_shows(opened(RAMP, NumberOfFrames=declared), RAMP)


def test_volume_export_is_refused(opened):
    with pytest.raises(InputError, match="3D or 4D"):
        opened(RAMP, NumberOfFrames=1)


@pytest.mark.parametrize("jpeg", [None, {"quality": 30}])
def test_a_long_cine_is_never_held_whole(opened, jpeg):
    frames = np.zeros((200, *SHAPE), np.uint8)
    clip = opened(frames, jpeg=jpeg)
    next(clip.frames([0]))  # Imports the decoder.
    tracemalloc.start()
    count = sum(1 for _ in clip.frames(range(clip.count)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < frames.nbytes / 8


def test_region_scale_wins_over_pixel_spacing(opened):
    layout = opened(BLANK, [region(delta=(0.03, -0.03))], PixelSpacing=[0.9, 0.9]).layout
    assert layout.cm_per_pixel == (0.03, 0.03)


def test_largest_tissue_region_gives_the_scale(opened):
    ecg = region(RegionSpatialFormat=4, RegionDataType=10, PhysicalUnitsXDirection=4)
    spectrum = region((0, 150, 239, 179), RegionSpatialFormat=3, RegionDataType=3)
    regions = [ecg, spectrum, region((0, 0, 50, 50), (0.1, 0.1)), region((60, 0, 239, 140), (0.02, 0.025))]
    layout = opened(BLANK, regions).layout
    assert (layout.cm_per_pixel, layout.aspect, layout.box) == ((0.02, 0.025), 1.25, (60, 0, 240, 141))


@pytest.mark.parametrize(
    "regions",
    [[], [region((0, 0, 479, 359))], [region(delta=(0.0, 0.0))], [region(PhysicalUnitsXDirection=0)]],
)
def test_no_scale_is_invented(opened, regions):
    layout = opened(BLANK, regions, PixelAspectRatio=[4, 5]).layout
    assert (layout.cm_per_pixel, layout.aspect) == (None, 1.25)
    assert "in pixels" in layout.notes[0]


def test_pixel_spacing_is_used_without_regions_unless_it_is_a_placeholder(opened):
    assert opened(BLANK, PixelSpacing=[0.5, 0.25]).layout.cm_per_pixel == (0.05, 0.025)
    assert opened(BLANK, PixelSpacing=[1, 1]).layout.cm_per_pixel is None


@pytest.mark.parametrize(("spatial_format", "cause"), [(2, "M-mode"), (3, "spectral Doppler")])
def test_strips_are_refused(opened, spatial_format, cause):
    with pytest.raises(InputError, match=cause):
        opened(
            BLANK, [region((90, 0, 150, 50)), region((0, 60, 239, 179), RegionSpatialFormat=spatial_format)]
        )


@pytest.mark.parametrize(
    ("tags", "expected_ms"),
    [
        ({"FrameTimeVector": [0, 20, 20, 60]}, [0, 20, 40, 100]),
        ({"FrameTimeVector": [40, 20, 20, 60], "FrameTime": 10}, [0, 20, 40, 100]),
        ({"FrameTimeVector": [0, 0, 0, 0], "FrameTime": 10, "CineRate": 30}, [0, 10, 20, 30]),
        ({"FrameTime": 0, "CineRate": 50}, [0, 20, 40, 60]),
    ],
)
def test_frame_times(opened, tags, expected_ms):
    assert opened(BLANK, **tags).times_s * 1000 == pytest.approx(expected_ms)


@pytest.mark.parametrize("tags", [{}, {"FrameTime": ""}, {"RecommendedDisplayFrameRate": 30}])
def test_no_rate_is_invented(opened, tags):
    assert opened(BLANK, **tags).times_s is None


@settings(max_examples=5)
@given(st.lists(st.integers(5, 90), min_size=2, max_size=5), st.floats(0.01, 0.1), st.integers(0, 60))
def test_times_scale_and_position_survive_reading(tmp_path_factory, steps_ms, delta, margin):
    frames = np.pad(
        fan_clip(count=len(steps_ms) + 1), ((0, 0), (margin, 0), (margin, 0)), constant_values=255
    )
    box = region((margin, margin, margin + SHAPE[1] - 1, margin + SHAPE[0] - 1), (delta, delta))
    path = tmp_path_factory.mktemp("clip") / "IM_0001"
    recording = read(write_dicom(path, frames, [box], FrameTimeVector=[0, *steps_ms]))
    assert np.diff(recording.times_s) * 1000 == pytest.approx(steps_ms)
    assert recording.shape == frames.shape[1:]
    assert recording.sector.apex == pytest.approx((margin + 10, margin + 120), abs=2)
    assert recording.sector.radii[1] * recording.unit_per_pixel == pytest.approx(160 * delta, rel=0.02)


@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless])
def test_lossless_compression(tmp_path, syntax):
    frames = fan_clip(count=2)
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", frames))
    dataset.compress(syntax)
    dataset.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(list(open_dicom(tmp_path / "a.dcm").frames([0, 1])), frames)


def test_a_long_compressed_cine_is_not_held_even_in_its_compressed_form(tmp_path):
    frames = np.random.default_rng(0).integers(0, 255, (100, 128, 128), dtype=np.uint8)
    path = write_dicom(tmp_path / "a.dcm", frames, jpeg={})
    tracemalloc.start()
    clip = open_dicom(path)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert clip.count == 100
    assert held < path.stat().st_size / 4
