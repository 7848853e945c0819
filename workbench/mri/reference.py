"""An MRI scan as a source, and the full-scan reference that is computed beside the loop."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from workbench.core.source import Answer
from workbench.core.step import Step
from workbench.mri.fourier import to_images, to_spectrum
from workbench.mri.kspace import KSpace
from workbench.mri.settings import KSpaceSettings
from workbench.mri.step import KSpaceStep


class KSpaceReplay:
    def __init__(
        self,
        scan: KSpace,
        settings: KSpaceSettings,
        estimated: Callable[[], np.ndarray],
        maps: torch.Tensor | None,
    ) -> None:
        """`estimated` gives the loop's latest magnitudes in the region, and `maps` are its sensitivities."""
        self._maps, self._samples = None, None
        if maps is not None and scan.coil_data:
            self._maps, self._samples = (
                maps.cpu().numpy(),
                scan.coil_data.samples[scan.slice_index(settings.slice)],
            )
        self._scan, self._cine, self._estimated = scan, scan.cine(settings.slice), estimated
        self._region = settings.region_mask(scan.shape)

    def available(self, frame: int) -> np.ndarray:
        return self._scan.acquired[frame].any(axis=-1)

    def _spectrum(self, frame: int) -> torch.Tensor:
        return to_spectrum(torch.tensor(self._cine[frame])) * torch.tensor(self._scan.acquired[frame])

    def acquire(self, frame: int, lines: np.ndarray) -> Answer:
        times = self._scan.times_s
        held = self._spectrum(frame).numpy() if self._samples is None else self._samples[frame].swapaxes(0, 1)
        return Answer(held[lines], np.nan if times is None else float(times[frame]))

    def join(self, frame: int, step: Step) -> KSpaceStep:
        assert isinstance(step, KSpaceStep)
        whole = self._scan.acquired[frame].all()
        image = self._cine[frame] if whole else to_images(self._spectrum(frame)).numpy()
        if whole and self._samples is not None and self._maps is not None:
            image = (self._maps.conj() * to_images(self._samples[frame])).sum(axis=0)
        reference = np.abs(image)[self._region].astype(float)
        step = replace(step, reference=np.array([reference.mean()]))
        if step.problem:
            return step
        # Sums rather than norms, because numpy's own BLAS threads would keep spinning against torch's.
        missed, power = np.square(self._estimated() - reference).sum(), np.square(reference).sum()
        return replace(step, error=float(np.sqrt(missed / (power or 1))))
