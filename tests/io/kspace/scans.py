"""Synthetic MRI, and writers that put it in files."""

import h5py
import ismrmrd
import numpy as np
from scipy import ndimage

from workbench.mri.fourier import to_spectrum


def phantom(rows=32, columns=32, seed=0):
    """complex64 (rows, columns): an ellipse with seeded patches, no symmetry and a smooth phase."""
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    patches = (
        ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((rows, columns)), rows / 12) > 0
    )
    return ((np.hypot(y / 0.85, x / 0.7) < 1) * (0.4 + 0.6 * patches) * np.exp(0.5j * (y + x))).astype(
        np.complex64
    )


def coil_spectra(image, coils=6):
    """(coils, rows, columns) through sensitivities whose squares sum to 1."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in image.shape), indexing="ij")
    turn = np.exp(2j * np.pi * np.arange(coils) / coils)[:, None, None]
    maps = 1 / (x + 1j * y - 1.8 * turn)
    return to_spectrum(image * maps / np.linalg.norm(maps, axis=0)).astype(np.complex64)


def error(estimate, truth):
    """Of the magnitude, relative."""
    return np.linalg.norm(np.abs(estimate) - np.abs(truth)) / np.linalg.norm(truth)


def header(encoded, recon=None, centre=None, trajectory="cartesian", calibration="embedded"):
    """Spaces are (x, y) or (x, y, field x, field y); fields default to 2 mm a sample."""

    def space(name, x, y, *field):
        width, height = field or (2 * x, 2 * y)
        return (
            f"<{name}><matrixSize><x>{x}</x><y>{y}</y><z>1</z></matrixSize>"
            f"<fieldOfView_mm><x>{width}</x><y>{height}</y><z>5</z></fieldOfView_mm></{name}>"
        )

    return (
        '<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">'
        "<subjectInformation><patientName>Doe</patientName></subjectInformation><encoding>"
        f"{space('encodedSpace', *encoded)}{space('reconSpace', *(recon or encoded))}"
        f"<encodingLimits><kspace_encoding_step_1><center>{centre or encoded[1] // 2}</center>"
        f"</kspace_encoding_step_1></encodingLimits><trajectory>{trajectory}</trajectory>"
        f"<parallelImaging><calibrationMode>{calibration}</calibrationMode></parallelImaging>"
        "</encoding></ismrmrdHeader>"
    )


def readout(samples, line=0, centre=None, flags=(), trajectory=None, **counters):
    samples = np.atleast_2d(samples).astype(np.complex64)
    acquisition = ismrmrd.Acquisition.from_array(samples, trajectory)
    acquisition.center_sample = samples.shape[1] // 2 if centre is None else centre
    for name, value in {"kspace_encode_step_1": line, **counters}.items():
        setattr(acquisition.idx, name, value)
    for flag in flags:
        acquisition.set_flag(flag)
    return acquisition


def lines_of(spectrum, rows=None, **options):
    return [readout(spectrum[..., row, :], row, **options) for row in rows or range(spectrum.shape[-2])]


def write_ismrmrd(path, readouts, xml):
    with ismrmrd.Dataset(path) as dataset:
        dataset.write_xml_header(xml)
        for acquisition in readouts:
            dataset.append_acquisition(acquisition)
    return path


def write_hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return path


def as_records(values):
    return np.rec.fromarrays([values.real, values.imag], names=["real", "imag"])


def write_matlab_73(path, name, values):
    with h5py.File(path, "w", userblock_size=512) as file:
        file[name] = as_records(values.T)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def write_bart(path, values):
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, values.shape))}\n")
    path.write_bytes(values.astype("<c8").tobytes(order="F"))
    return path


def write_npy(path, values):
    np.save(path, values)
    return path
