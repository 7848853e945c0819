import ismrmrd
import numpy as np
import pytest

from tests.io.kspace.scans import coil_spectra, error, header, lines_of, phantom, readout, write_ismrmrd
from tests.io.writers import cut
from workbench.core.errors import InputError
from workbench.io import open_input, read_kspace
from workbench.mri.fourier import to_spectrum

IMAGE = phantom(16, 16)
SPECTRUM = to_spectrum(IMAGE)


@pytest.fixture
def scan(tmp_path):
    def write_and_read(readouts, encoded=(16, 16), **options):
        return read_kspace(write_ismrmrd(tmp_path / "a.h5", readouts, header(encoded, **options)))

    return write_and_read


def assert_holds(result, spectrum, acquired=True):
    np.testing.assert_array_equal(result.acquired[0], np.broadcast_to(acquired, spectrum.shape))
    np.testing.assert_allclose(to_spectrum(result.images[0, 0]), spectrum * acquired, atol=1e-5)


def test_noise_dummy_and_stabilisation_readouts_are_no_image_lines(scan):
    spectrum = to_spectrum(phantom(8, 8))
    noise = readout(np.ones(40), flags=[ismrmrd.ACQ_IS_NOISE_MEASUREMENT])
    flags = ismrmrd.ACQ_IS_DUMMYSCAN_DATA, ismrmrd.ACQ_IS_PHASE_STABILIZATION, ismrmrd.ACQ_IS_NAVIGATION_DATA
    result = scan(
        [noise, *lines_of(spectrum), *(readout(np.ones(8), 3, flags=[flag]) for flag in flags)], (8, 8)
    )
    assert_holds(result, spectrum)
    assert result.available.sum() == 8
    assert "Doe" not in " ".join(result.notes)


def test_readout_oversampling_is_removed_and_spacing_kept(scan):
    image = phantom(20, 32)
    result = scan(lines_of(to_spectrum(image)), (32, 20, 400, 250), recon=(16, 16, 200, 200))
    np.testing.assert_allclose(result.images[0, 0], image[:, 8:24], atol=1e-5)
    assert result.cm_per_pixel == pytest.approx((1.25, 1.25))


def test_larger_reconstruction_matrix_is_not_padded(scan):
    spectrum = to_spectrum(phantom(10, 10))
    result = scan(lines_of(spectrum), (10, 10, 200, 200), recon=(16, 16, 200, 200))
    assert_holds(result, spectrum)
    assert result.cm_per_pixel == pytest.approx((2, 2))


def test_partial_fourier_is_placed_by_its_centre_line(scan):
    assert_holds(scan(lines_of(SPECTRUM[4:]), centre=4), SPECTRUM, np.arange(16)[:, None] >= 4)


@pytest.mark.parametrize(("rows", "centre"), [(slice(4, 16), 7), (slice(16), 11)])
def test_wrong_centre_line_is_noted(scan, rows, centre):
    assert any("centre line" in note for note in scan(lines_of(SPECTRUM[rows]), centre=centre).notes)


@pytest.mark.parametrize("reversed_centre", [4, 7])
def test_asymmetric_echo_read_both_ways(scan, reversed_centre):
    backwards = lines_of(
        SPECTRUM[:, :3:-1], range(0, 16, 2), centre=reversed_centre, flags=[ismrmrd.ACQ_IS_REVERSE]
    )
    result = scan(backwards + lines_of(SPECTRUM[:, 4:], range(1, 16, 2), centre=4))
    assert_holds(result, SPECTRUM, np.arange(16) >= 4)


def test_reversed_point_object_has_no_phase_ramp(scan):
    spectrum = to_spectrum(np.pad([[1]], ((5, 10), (11, 4))))
    assert_holds(scan(lines_of(spectrum[:, ::-1], flags=[ismrmrd.ACQ_IS_REVERSE])), spectrum)


def test_counters_make_slices_frames_and_averages(tmp_path):
    readouts = [
        line
        for place, phase, average in np.ndindex(2, 2, 2)
        for line in lines_of(
            np.full((4, 4), 1 + 10 * place + 3 * phase + 2 * average),
            slice=place,
            phase=phase,
            average=average,
        )
    ]
    path = write_ismrmrd(tmp_path / "a.MRD", [*readouts, readout(np.ones(4), contrast=1)], header((4, 4)))
    np.testing.assert_allclose(
        to_spectrum(read_kspace(path).images)[..., 0, 0], [[2, 5], [12, 15]], atol=1e-5
    )
    assert open_input(path, limit=1).acquired.shape == (1, 4, 4)


def test_partitions_become_slices(scan):
    volume = np.stack([phantom(8, 8, seed) for seed in range(3)])
    spectrum = to_spectrum(volume, (0, 1, 2))
    readouts = [line for index in range(3) for line in lines_of(spectrum[index], kspace_encode_step_2=index)]
    np.testing.assert_allclose(scan(readouts, (8, 8)).images[:, 0], volume, atol=1e-5)


def test_separate_calibration_gives_sensitivities_but_no_lines(scan):
    image = phantom()
    spectra = coil_spectra(image)
    reference = lines_of(3 * spectra, range(8, 24), flags=[ismrmrd.ACQ_IS_PARALLEL_CALIBRATION])
    result = scan(reference + lines_of(spectra, range(0, 32, 2)), (32, 32), calibration="separate")
    assert result.available[0].tolist() == [True, False] * 16
    assert error(result.images[0, 0], image) < 0.05


@pytest.mark.parametrize(("name", "cause"), [("radial", "radial"), ("spiral", "spiral"), ("epi", "EPI")])
def test_other_trajectories_are_refused_by_name(scan, name, cause):
    with pytest.raises(InputError, match=f"non-Cartesian .{cause}"):
        scan(lines_of(SPECTRUM), trajectory=name)


def test_spokes_under_a_cartesian_header_are_refused(scan):
    spokes = [
        np.outer(np.linspace(-0.5, 0.5, 16), (np.cos(turn / 5), np.sin(turn / 5))) for turn in range(16)
    ]
    with pytest.raises(InputError, match="non-Cartesian"):
        scan(
            [
                readout(SPECTRUM[8], line, trajectory=spoke.astype(np.float32))
                for line, spoke in enumerate(spokes)
            ]
        )


def test_truncated_file(tmp_path):
    with pytest.raises(InputError, match=r"a\.h5: .*truncated"):
        read_kspace(cut(write_ismrmrd(tmp_path / "a.h5", lines_of(SPECTRUM), header((16, 16))), 0.5))


def test_a_line_counter_that_was_never_set_is_refused(scan):
    with pytest.raises(InputError, match="line counter was never set"):
        scan([readout(line) for line in SPECTRUM])


@pytest.mark.parametrize("other", [np.roll(IMAGE, 3, 0), phantom(16, 16, 1), 0.5 * IMAGE, 1j * IMAGE])
def test_different_images_with_the_same_counters_are_refused(scan, other):
    with pytest.raises(InputError, match="same counters hold different images"):
        scan(lines_of(SPECTRUM) + lines_of(to_spectrum(other)))


@pytest.mark.parametrize("level", [0, 0.05, 0.5])
def test_noisy_repeats_with_the_same_counters_are_averaged(scan, level):
    noise = level * np.random.default_rng(0).standard_normal((16, 16, 2)) @ [1, 1j]
    result = scan(lines_of(SPECTRUM + noise) + lines_of(SPECTRUM - noise))
    assert_holds(result, SPECTRUM)
    assert any("averaged" in note for note in result.notes)


@pytest.mark.parametrize(
    ("phases", "repetitions", "slices", "frames"),
    [
        ([[6, 6], [4, 4]], 1, [0, 1], 4),
        ([[6, 5]], 1, [0], 5),
        ([[6, 5]], 2, [0], 5),
        ([[6, 6], [2, 2], [6, 5]], 1, [0, 2], 5),
    ],
)
def test_heartbeats_with_different_numbers_of_phases(scan, phases, repetitions, slices, frames):
    """`phases` has the count for each slice and each beat, which acquires two lines."""
    readouts = [
        readout(np.full(4, 1 + 10 * place + phase), line, slice=place, phase=phase, repetition=repetition)
        for repetition in range(repetitions)
        for place, beats in enumerate(phases)
        for line in range(4)
        for phase in range(beats[line // 2])
    ]
    result = scan(readouts, (4, 4))
    expected = [[1 + 10 * place + phase for phase in range(frames)] * repetitions for place in slices]
    np.testing.assert_allclose(to_spectrum(result.images)[..., 3, 0], expected, atol=1e-4)
    assert result.acquired.all()
    assert any("every heartbeat" in note for note in result.notes)
