"""The adaptive loop's update from the lines of several coils."""

import torch

from workbench.mri.encoding import Encoding, Measurement
from workbench.mri.fourier import to_spectrum
from workbench.mri.least_squares import as_complex, correction
from workbench.mri.tracker import ALONG_ROWS, CineTracker

_COIL_FLOOR = 0.1
"""A virtual coil with less than about this share of the signal is not weighed up any further."""
_NOISE = 0.03
"""The variance that the coils' noise is given, as a share of the prediction's."""
_STEPS, _LAST_STEPS = 8, 1


def observe_coils(
    tracker: CineTracker, maps: torch.Tensor, lines: torch.Tensor, values: torch.Tensor
) -> None:
    """Condition on `values` (lines, coils, columns) of rising `lines`, transformed along the readout.

    The mean takes the Kalman update through the whole forward model, so the coils also tell it about the
    lines beside those acquired. The covariance counts only the acquired lines, and so errs on the wide side.
    """
    mask = torch.zeros(1, maps.shape[1], 1, dtype=torch.bool, device=maps.device)
    mask[0, lines] = True
    unit = float(values.abs().mean())
    encoding, values = Measurement(Encoding(mask, maps), values / unit).compressed()
    weights = as_complex(1 / (_NOISE * (encoding.coil_shares + _COIL_FLOOR)))
    images = tracker.image[None] / unit
    # The filter's prior is steep in ky, so a last step with a flat one brings in the faint outer lines.
    for spread, steps in ((tracker.spread, _STEPS), (torch.clone, _LAST_STEPS)):
        images = images + correction(encoding, values - encoding.forward(images), weights.mul, spread, steps)
    spectrum = to_spectrum(unit * images[0], ALONG_ROWS)
    tracker.observe(lines, spectrum[lines], spectrum)
