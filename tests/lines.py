import torch

from workbench.core.measurement import Measurement


def keep_lines(frame, mask):
    return Measurement(torch.where(mask, frame, 0.0), mask)
