import numpy as np
import pytest
from scipy import signal

from workbench.echo.peaks import find_peaks


@pytest.mark.parametrize("distance", [1, 2.5, 7])
@pytest.mark.parametrize("prominence", [0, 0.5, 2])
def test_peaks_are_those_of_scipy(distance, prominence):
    rng = np.random.default_rng(0)
    for length in range(120):
        # The repeats make flat tops, some of them at the ends.
        values = rng.normal(size=length).repeat(rng.integers(1, 4, length))
        expected, _ = signal.find_peaks(values, prominence=prominence, distance=distance)
        np.testing.assert_array_equal(find_peaks(values, prominence, distance), expected)
