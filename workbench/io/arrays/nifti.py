"""NIfTI through nibabel. The axes are column, row, slice and time; a clip often has time in third place."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from workbench.io.arrays.stored import Stored, declared_steps
from workbench.io.failures import damage_reported
from workbench.io.limits import require_bytes

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}


def load_nifti(path: Path) -> Stored:
    with damage_reported("NIfTI"):
        image = _image(path)
        require_bytes(image.shape, image.get_data_dtype().itemsize)
        values, steps = np.asanyarray(image.dataobj), image.header.get_zooms()
        length_unit, time_unit = image.header.get_xyzt_units()
        phase_axis = image.header.get_dim_info()[1]
    is_colour = bool(values.dtype.names)
    if is_colour:
        values = structured_to_unstructured(np.atleast_3d(values))
    step_mm = declared_steps([float(step) * MILLIMETRES.get(length_unit, 1.0) for step in steps[:3]])
    times_s = None
    # A step of 1 is the placeholder for time too.
    if len(steps) == 4 and time_unit in SECONDS and steps[3] != 1:
        times_s = np.arange(values.shape[3]) * float(steps[3]) * SECONDS[time_unit]
    is_unit_assumed = step_mm and length_unit == "unknown"
    return Stored(
        values,
        image_axes=(0, 1) if phase_axis == 0 else (1, 0),
        other_axes=("slice", "frame") if values.ndim == 4 and not is_colour else None,
        is_column_major=True,
        # dcm2niix does, and the orientation that it writes for ultrasound means nothing.
        may_be_upside_down=True,
        is_mri=phase_axis is not None,
        step_mm=step_mm,
        times_s=times_s,
        notes=("The pixel spacing has no unit; it is taken to be in mm.",) if is_unit_assumed else (),
    )


def _image(path: Path) -> Any:
    """`nibabel.load` looks for another file if the extension is in mixed case."""
    with nibabel.openers.Opener(str(path)) as file:
        is_second = nibabel.Nifti2Header.may_contain_header(file.read(nibabel.Nifti2Header.sizeof_hdr))
    kind = nibabel.Nifti2Image if is_second else nibabel.Nifti1Image
    return kind.from_file_map({"image": nibabel.FileHolder(str(path))})
