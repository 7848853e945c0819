"""A fault of the computer is never blamed on the file."""

import errno
import subprocess
import sys

import numpy as np
import pytest

from workbench import InputError
from workbench.io.failures import damage_reported, named

READ_WITH_LITTLE_MEMORY = """
import resource, sys
from pathlib import Path
from workbench.io import open_input
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
try:
    open_input(sys.argv[1])
except ValueError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
def test_a_valid_array_that_does_not_fit_in_memory(tmp_path):
    path = tmp_path / "a.npy"
    np.lib.format.open_memmap(path, "w+", np.uint8, (1024, 1024, 1024))  # Sparse, so it takes no disk.
    said = subprocess.check_output([sys.executable, "-c", READ_WITH_LITTLE_MEMORY, path], text=True)
    assert said == f"{path}: too large for this computer's memory\n"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (OSError("Can't read data (memory allocation failed for raw data chunk)"), "memory"),
        (OSError(errno.EIO, "Input/output error"), r"cannot be read \(Input/output error\)"),
        (OSError(errno.EINVAL, "Invalid argument"), "damaged"),
    ],
)
def test_only_a_parsers_own_failure_is_damage(fault, cause):
    with pytest.raises(InputError, match=cause), named("a.h5"), damage_reported("HDF5"):
        raise fault
