import pickle

import nibabel
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.kspace.scans import (
    as_records,
    coil_spectra,
    error,
    header,
    phantom,
    write_bart,
    write_hdf5,
    write_matlab_73,
    write_npy,
)
from tests.io.writers import cut
from workbench.core.errors import InputError
from workbench.io import Ambiguous, Hints, can_read, open_input, read_kspace
from workbench.mri.fourier import to_images, to_spectrum

IMAGE = phantom(32, 40)
SPECTRUM = to_spectrum(IMAGE)
CINE = np.stack([IMAGE * (1 + 0.02 * frame) for frame in range(5)])


@pytest.fixture
def scan(tmp_path):
    return lambda values, **hints: open_input(write_npy(tmp_path / "a.npy", values), hints=Hints(**hints))


@pytest.mark.parametrize(
    "values",
    [
        IMAGE,
        SPECTRUM,
        np.fft.ifftshift(SPECTRUM),
        np.fft.fftshift(np.fft.fft2(IMAGE, norm="ortho")),
        np.stack([SPECTRUM.real, SPECTRUM.imag], -1),
    ],
    ids=["image", "centred", "origin in the corner", "shifted on one side", "pairs"],
)
def test_domain_and_centring_come_from_the_content(scan, values):
    result = scan(values)
    np.testing.assert_allclose(result.images[0, 0], IMAGE, atol=1e-5)
    assert (result.has_phase, result.cm_per_pixel, result.images.dtype) == (True, None, np.complex64)


@settings(max_examples=15)
@given(st.permutations(["slice", "frame", "y", "x"]), st.integers(4, 9), st.integers(4, 9))
def test_named_axes_in_any_order(tmp_path_factory, names, rows, columns):
    images = np.random.default_rng(0).standard_normal((2, 3, rows, columns, 2)) @ [1, 1j]
    stored = to_spectrum(images).transpose([["slice", "frame", "y", "x"].index(name) for name in names])
    path = write_npy(tmp_path_factory.mktemp("scan") / "a.npy", stored)
    result = read_kspace(path, Hints(axes=",".join(names), domain="kspace"))
    np.testing.assert_allclose(result.images, images, atol=1e-5)


def test_unnamed_axis_is_time_if_it_barely_changes_and_else_a_question(scan):
    np.testing.assert_allclose(scan(np.moveaxis(to_spectrum(CINE), 0, -1)).images[0], CINE, atol=1e-5)
    with pytest.raises(Ambiguous, match=r"a\.npy: .*`axes` coil,y,x") as raised:
        scan(coil_spectra(IMAGE))
    asked = pickle.loads(pickle.dumps(raised.value))
    assert (asked.hint, asked.choices) == ("axes", ("coil,y,x", "slice,y,x", "frame,y,x"))
    assert scan(coil_spectra(IMAGE), axes=asked.choices[0]).coils == 6


def test_noise_could_be_either_domain(scan):
    with pytest.raises(Ambiguous, match="`domain`"):
        scan(np.random.default_rng(0).standard_normal((32, 32, 2)) @ [1, 1j])


def test_phase_encoding_is_the_axis_with_skipped_lines(scan):
    kept = np.arange(40) % 2 == 0
    result = scan(SPECTRUM * kept)
    np.testing.assert_array_equal(result.available[0], kept)
    np.testing.assert_allclose(result.images[0, 0], to_images(SPECTRUM * kept).T, atol=1e-5)


@pytest.mark.parametrize("transform", [np.asarray, to_images])
def test_zero_padded_edges_are_not_acquired(scan, transform):
    kept = np.pad(np.ones((26, 40), bool), ((3, 3), (0, 0)))
    np.testing.assert_array_equal(scan(transform(SPECTRUM * kept)).acquired[0], kept)


def test_a_sample_that_happens_to_be_zero_was_acquired(scan):
    spectrum = SPECTRUM.copy()
    spectrum[3, 5] = 0
    assert scan(spectrum).acquired.all()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_coils_are_combined_with_a_smooth_phase(scan, scale):
    image = scan(coil_spectra(IMAGE) * scale, axes="coil,y,x").images[0, 0] / scale
    assert error(image, IMAGE) < 0.01
    assert np.abs(np.angle(image[1:] * image[:-1].conj()))[(IMAGE[1:] * IMAGE[:-1]) != 0].max() < 0.3


def test_undersampled_coils_are_unfolded(scan):
    image = phantom(64, 48)
    kept = ((np.arange(64) % 3 == 0) | (np.abs(np.arange(64) - 32) < 7))[:, None]
    spectra = coil_spectra(image) * kept
    result = scan(spectra, axes="coil,y,x")
    assert (
        error(result.images[0, 0], image)
        < 0.06
        < error(np.linalg.norm(to_images(spectra), axis=0), image) / 2
    )
    np.testing.assert_array_equal(result.available[0], kept[:, 0])


def test_interleaved_cine_is_calibrated_on_its_mean(scan):
    kept = (np.arange(32) + np.arange(2)[:, None]) % 2 == 0
    result = scan(coil_spectra(IMAGE) * kept[:, None, :, None], axes="frame,coil,y,x")
    assert max(error(frame, IMAGE) for frame in result.images[0]) < 0.05
    np.testing.assert_array_equal(result.available, kept)


@pytest.mark.parametrize("coils", [0, 6])
def test_fastmri_with_padding_and_with_or_without_a_coil_axis(tmp_path, coils):
    image = phantom(16, 32)
    kept = np.abs(np.arange(16) - 7.5) < 5
    spectra = (coil_spectra(image) if coils else to_spectrum(image)) * kept[:, None]
    stored = np.stack([spectra, spectra]).swapaxes(-1, -2)
    result = read_kspace(
        write_hdf5(tmp_path / "a.h5", kspace=stored, ismrmrd_header=header((32, 16), (16, 16)))
    )
    assert (result.images.shape, result.coils) == ((2, 1, 16, 16), coils or 1)
    np.testing.assert_array_equal(result.available[0], kept)
    assert error(result.images[1, 0], to_images(to_spectrum(image) * kept[:, None])[:, 8:24]) < 0.03


def test_matlab_versions_agree(tmp_path):
    values = np.random.default_rng(0).standard_normal((6, 5, 3, 2, 2)) @ [1, 1j]
    scipy.io.savemat(tmp_path / "v5.mat", {"scan": {"raw": values, "te": 3}})
    for path in (tmp_path / "v5.mat", write_matlab_73(tmp_path / "v73.mat", "raw", values)):
        result = read_kspace(path, Hints(axes="y,x,frame,slice", domain="image"))
        np.testing.assert_allclose(result.images, values.transpose(3, 2, 0, 1), atol=1e-5)


def test_complex_records_and_a_choice_of_variable(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", first=as_records(SPECTRUM), second=as_records(SPECTRUM[::2]))
    with pytest.raises(Ambiguous, match="`variable` first or second"):
        read_kspace(path)
    np.testing.assert_allclose(read_kspace(path, Hints(variable="first")).images[0, 0], IMAGE, atol=1e-5)


def test_bart_dimensions_name_the_axes(tmp_path):
    path = write_bart(tmp_path / "a.cfl", to_spectrum(CINE).T.reshape(40, 32, *[1] * 8, 5))
    assert can_read(path.with_suffix(".hdr"))
    np.testing.assert_allclose(read_kspace(path.with_suffix(".hdr")).images[0], CINE, atol=1e-5)


def test_bart_volume_is_sliced_along_its_readout(tmp_path):
    volume = np.stack([phantom(16, 20, seed) for seed in range(4)])
    path = write_bart(tmp_path / "a.cfl", to_spectrum(volume, (0, 1, 2)).transpose(0, 2, 1))
    np.testing.assert_allclose(read_kspace(path).images[:, 0], volume, atol=1e-5)


@pytest.mark.parametrize("shape", [(5, 32, 40), (1, 5, 32, 40)])
def test_cine_archive(tmp_path, shape):
    magnitudes = (np.abs(CINE) * 900).astype(np.int16)
    np.savez(tmp_path / "bare.npz", cine=magnitudes.reshape(shape))
    bare = open_input(tmp_path / "bare.npz")
    np.testing.assert_array_equal(bare.images, magnitudes[None])
    assert (bare.has_phase, bare.times_s, bare.cm_per_pixel, bare.acquired.all()) == (False, None, None, True)
    np.savez(
        tmp_path / "a.npz", cine=magnitudes, pixel_spacing_mm=[1.5, 2], trigger_time_ms=np.arange(10, 200, 40)
    )
    result = open_input(tmp_path / "a.npz", limit=2)
    assert (*result.cm_per_pixel, *result.times_s) == pytest.approx((0.15, 0.2, 0, 0.04))


def test_nifti_cine(tmp_path):
    cine = np.abs(np.stack([CINE, CINE[:, ::-1]]))
    image = nibabel.Nifti1Image(cine.transpose(3, 2, 0, 1), None)
    image.header.set_zooms((2, 1.5, 8, 30))
    image.header.set_xyzt_units("mm", "msec")
    nibabel.save(image, tmp_path / "a.nii.gz")
    result = open_input(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(result.images, cine)
    assert (*result.cm_per_pixel, result.times_s[1]) == pytest.approx((0.15, 0.2, 0.03))


SPOKES = np.tile(to_spectrum(phantom(64, 64))[32, :, None], 40)
BAD_INPUTS = {
    "nan.npy": (lambda path: write_npy(path, np.where(IMAGE, SPECTRUM, np.nan)), "NaN"),
    "zeros.npy": (lambda path: write_npy(path, SPECTRUM * 0), "only zeros"),
    "spokes.cfl": (lambda path: write_bart(path, SPOKES[None]), "non-Cartesian .radial"),
    "cut.cfl": (lambda path: cut(write_bart(path, SPECTRUM), 0.5), "truncated"),
    "alone.cfl": (lambda path: path.write_bytes(bytes(64)), "not beside it"),
    "text.dat": (lambda path: path.write_text("notes\n" * 99), "twix file is truncated or damaged"),
    "no_centre.cfl": (
        lambda path: write_bart(
            path, (coil_spectra(IMAGE) * (np.arange(32) % 2 == 0)[:, None]).T[:, :, None]
        ),
        "no fully sampled centre",
    ),
}


@pytest.mark.parametrize("name", BAD_INPUTS)
def test_bad_input(tmp_path, capfd, name):
    make, cause = BAD_INPUTS[name]
    make(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        open_input(tmp_path / name)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "hint", [{"kind": "ct"}, {"domain": "k"}, {"axes": "y"}, {"axes": "y,x,x"}, {"axes": "t,y,x"}]
)
def test_bad_hints(hint):
    with pytest.raises(InputError, match=f"{next(iter(hint))} must"):
        Hints(**hint)


def test_axes_must_match_the_array(scan):
    with pytest.raises(InputError, match=r"names 3 axes.*\(32, 40\)"):
        scan(SPECTRUM, axes="coil,y,x")


def cropped(image):
    """It fills the field, and is darker in the middle than at the edges, as a chest is."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in image.shape), indexing="ij")
    return 0.2 * image + 0.5 + 0.3 * (y**2 + x**2) + 0.2 * (y + x)


@pytest.mark.parametrize("shape", [(32, 40), (33, 41)])
@pytest.mark.parametrize("framed", [np.asarray, cropped])
@pytest.mark.parametrize("before", [np.asarray, np.fft.ifftshift])
@pytest.mark.parametrize("after", [np.asarray, np.fft.fftshift])
def test_every_shift_convention_gives_the_image(shape, framed, before, after):
    image = framed(phantom(*shape))
    result = read_kspace(after(np.fft.fft2(before(image), norm="ortho")), Hints(axes="y,x"))
    np.testing.assert_allclose(result.images[0, 0], image, atol=1e-5)


@pytest.mark.parametrize(("name", "axes"), [("none", ()), ("both", (0, 1)), ("y", (0,)), ("x", (1,))])
def test_a_half_shift_is_found_along_each_axis_and_can_be_stated(scan, name, axes):
    small = np.pad(IMAGE, 9)
    spectrum = to_spectrum(np.fft.fftshift(small, axes) if axes else small)
    for stated in (None, name):
        np.testing.assert_allclose(scan(spectrum, half_shift=stated).images[0, 0], small, atol=1e-5)
    np.testing.assert_allclose(scan(spectrum, half_shift="none").images[0, 0], to_images(spectrum), atol=1e-5)


def test_an_image_with_no_plain_middle_is_a_question(scan):
    with pytest.raises(Ambiguous, match="`half_shift`") as raised:
        scan(to_spectrum(np.pad(phantom(16, 16), ((8, 40), (8, 40)))), domain="kspace")
    assert (raised.value.hint, set(raised.value.choices[:2])) == ("half_shift", {"none", "both"})


def test_ghosts_do_not_mislead_about_the_shift(scan):
    spectrum = SPECTRUM * (np.arange(32) % 3 == 1)[:, None]
    rolled = to_spectrum(np.fft.fftshift(IMAGE)) * (spectrum != 0)
    np.testing.assert_allclose(scan(rolled).images[0, 0], to_images(spectrum), atol=1e-5)


@pytest.mark.parametrize("shape", [(32, 40), (33, 41)])
def test_complex_images_from_an_unshifted_inverse_transform(scan, shape):
    image = phantom(*shape)
    found = scan(np.fft.ifft2(np.fft.fftshift(np.fft.fft2(image)))).images[0, 0]
    np.testing.assert_allclose(found * image[16, 20] / found[16, 20], image, atol=1e-5)


@pytest.mark.parametrize("step", [1, 4])
def test_every_choice_of_axes_has_the_readout_right(tmp_path, step):
    """The layout of CMRxRecon: (kx, ky, coil, slice, frame) in MATLAB."""
    kept = (np.arange(32) % step == 0) | (np.abs(np.arange(32) - 15.5) < 6)
    spectra = np.stack([coil_spectra(np.pad(phantom(seed=seed), ((0, 0), (24, 24))), 4) for seed in (0, 1)])
    values = np.stack([spectra * (1 + 0.02 * frame) for frame in range(3)]) * kept[:, None]
    path = write_matlab_73(tmp_path / "a.mat", "kspace_sub04", values.T)
    with pytest.raises(Ambiguous) as raised:
        read_kspace(path)
    assert all(choice.startswith("x,y,") for choice in raised.value.choices)
    result = read_kspace(path, Hints(axes=raised.value.choices[0]))
    assert result.images.shape == (2, 3, 32, 80)
    np.testing.assert_array_equal(result.available[0], kept)


def test_frames_whose_counts_vary_by_chance_are_all_kept(scan):
    kept = np.arange(32) < np.array([24, 21, 23, 22, 20])[:, None]
    assert scan(to_spectrum(CINE) * kept[..., None], axes="frame,y,x").frame_count == 5
