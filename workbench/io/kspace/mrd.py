"""ISMRMRD raw data. The table of readouts is read at once with h5py, which is far quicker than one by one."""

from dataclasses import replace
from pathlib import Path

import ismrmrd
import numpy as np

from workbench.core.errors import InputError
from workbench.io.arrays.hdf5 import ismrmrd_group, opened_hdf5
from workbench.io.kspace.encoding import Encoding, parse_encoding
from workbench.io.kspace.raw import Raw
from workbench.io.kspace.readouts import Readout, place_readouts, refuse_trajectory
from workbench.io.limits import require_bytes

NOT_IMAGE = (
    ismrmrd.ACQ_IS_NOISE_MEASUREMENT,
    ismrmrd.ACQ_IS_NAVIGATION_DATA,
    ismrmrd.ACQ_IS_PHASECORR_DATA,
    ismrmrd.ACQ_IS_HPFEEDBACK_DATA,
    ismrmrd.ACQ_IS_DUMMYSCAN_DATA,
    ismrmrd.ACQ_IS_RTFEEDBACK_DATA,
    ismrmrd.ACQ_IS_SURFACECOILCORRECTIONSCAN_DATA,
    ismrmrd.ACQ_IS_PHASE_STABILIZATION_REFERENCE,
    ismrmrd.ACQ_IS_PHASE_STABILIZATION,
)
# How far a stored trajectory may stray from the grid, in steps.
GRID_TOLERANCE = 0.1


def read_ismrmrd(path: Path) -> Raw:
    require_bytes((path.stat().st_size,), 1)
    with opened_hdf5(path) as file:
        group = ismrmrd_group(file)
        if group is None or "data" not in group:
            raise InputError("the ISMRMRD file holds no raw readouts")
        encoding = parse_encoding(group["xml"][0])
        table = group["data"][()]
        noise = [
            _samples(record) for record in table if _is_flagged(record, ismrmrd.ACQ_IS_NOISE_MEASUREMENT)
        ]
        records = [
            record
            for record in table
            if not _is_flagged(record, *NOT_IMAGE) and record["head"]["encoding_space_ref"] == 0
        ]
        lines = [int(record["head"]["idx"]["kspace_encode_step_1"]) for record in records]
        centre_line = encoding.centre_line or (encoding.shape[0] or max(lines, default=0) + 1) // 2
        readouts = [_readout(record, encoding, centre_line) for record in records]
        if records and all(record["head"]["trajectory_dimensions"] > 1 for record in records):
            readouts = _along_trajectory(readouts, records, encoding)
        elif encoding.trajectory != "cartesian":
            raise refuse_trajectory(_trajectory_name(encoding))
    return encoding.applied_to(place_readouts(readouts, encoding.shape, noise))


def _is_flagged(record: np.void, *flags: int) -> bool:
    return any(int(record["head"]["flags"]) >> (flag - 1) & 1 for flag in flags)


def _kept(record: np.void) -> slice:
    head = record["head"]
    return slice(int(head["discard_pre"]), int(head["number_of_samples"]) - int(head["discard_post"]))


def _samples(record: np.void) -> np.ndarray:
    head = record["head"]
    return record["data"].view(np.complex64).reshape(head["active_channels"], head["number_of_samples"])


def _readout(record: np.void, encoding: Encoding, centre_line: int) -> Readout:
    head, index, samples = record["head"], record["head"]["idx"], _samples(record)
    is_reference = _is_flagged(record, ismrmrd.ACQ_IS_PARALLEL_CALIBRATION) and not _is_flagged(
        record, ismrmrd.ACQ_IS_PARALLEL_CALIBRATION_AND_IMAGING
    )
    return Readout(
        samples=samples[:, _kept(record)],
        centre=(int(head["center_sample"]) or samples.shape[1] // 2) - _kept(record).start,
        line=int(index["kspace_encode_step_1"]) - centre_line,
        partition=int(index["kspace_encode_step_2"]),
        slice=int(index["slice"]),
        frame=(int(index["repetition"]), int(index["phase"])),
        contrast=(int(index["contrast"]), int(index["set"])),
        average=int(index["average"]),
        is_reversed=_is_flagged(record, ismrmrd.ACQ_IS_REVERSE),
        is_reference=is_reference and encoding.has_separate_reference,
    )


def _along_trajectory(readouts: list[Readout], records: list[np.void], encoding: Encoding) -> list[Readout]:
    """A stored trajectory outranks the counters, flags and name: simulators call a plain raster "other"."""
    paths = [
        record["traj"].reshape(record["head"]["number_of_samples"], -1)[_kept(record)] for record in records
    ]
    if not any(path.any() for path in paths) and encoding.trajectory == "cartesian":
        return readouts
    step_x = abs(paths[0][-1, 0] - paths[0][0, 0]) / (len(paths[0]) - 1)
    ky = np.array([path[0, 1] for path in paths])
    counted = np.array([readout.line for readout in readouts])
    # The counters give the line spacing even when lines are skipped.
    step_y = np.ptp(ky) / (np.ptp(counted) or len(ky) - 1)
    if not (step_x > 0 and step_y > 0):
        raise refuse_trajectory(_trajectory_name(encoding))
    corner = np.array([min(path[:, 0].min() for path in paths), ky.min()])
    origin = np.rint(-corner / (step_x, step_y)).astype(int)
    placed = []
    for readout, path in zip(readouts, paths, strict=True):
        is_reversed = bool(path[-1, 0] < path[0, 0])
        points = (path[:: -1 if is_reversed else 1, :2] - corner) / (step_x, step_y)
        start = np.rint(points[0])
        if np.abs(points - start - np.outer(np.arange(len(points)), (1, 0))).max() > GRID_TOLERANCE:
            raise refuse_trajectory(_trajectory_name(encoding))
        column, line = (start - origin).astype(int).tolist()
        samples = readout.samples[:, ::-1] if is_reversed else readout.samples
        placed.append(replace(readout, samples=samples, centre=-column, line=line, is_reversed=False))
    return placed


def _trajectory_name(encoding: Encoding) -> str:
    return "EPI" if encoding.trajectory == "epi" else "off-grid trajectory"
