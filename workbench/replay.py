"""Repeated work as one CUDA graph. Our networks are so small that a GPU otherwise waits on Python."""

import gc
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any

import torch

_PLAIN_CALLS = 2
"""Before capture, so that libraries choose their kernels and all constants and state exist."""
_ONE_RECORDING = Lock()


class Replayed:
    """Calls `work`, which on CUDA is recorded once for each shape of its inputs and then replayed.

    `work` takes tensors and plain values, and returns a flat tuple of tensors. It must update its state in
    place, and must neither read a value from the device nor copy one to it.
    """

    def __init__(self, work: Callable[..., tuple[torch.Tensor, ...]], device: torch.device) -> None:
        self._work = work
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._signature: list[Hashable] = []
        self._calls = 0

    def __call__(self, *inputs: Any) -> tuple[torch.Tensor, ...]:
        if self._stream is None:
            return self._work(*inputs)
        signature = [each.shape if isinstance(each, torch.Tensor) else each for each in inputs]
        self._calls = self._calls + 1 if signature == self._signature else 0
        self._signature = signature
        caller = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(caller)
        with torch.cuda.stream(self._stream):
            outputs = self._work(*inputs) if self._calls < _PLAIN_CALLS else self._replay(inputs)
        caller.wait_stream(self._stream)
        return tuple(output.clone() for output in outputs)

    def _record(self, inputs: tuple[Any, ...]) -> None:
        """Runs the Python of `work`, but none of its operations."""
        self._inputs = [each.clone() if isinstance(each, torch.Tensor) else each for each in inputs]
        self._graph = torch.cuda.CUDAGraph()
        with _ONE_RECORDING:
            gc.disable()  # Freeing an earlier run's graph would spoil the recording.
            try:
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._outputs = self._work(*self._inputs)
            finally:
                gc.enable()

    def _replay(self, inputs: tuple[Any, ...]) -> tuple[torch.Tensor, ...]:
        if self._calls == _PLAIN_CALLS:
            self._record(inputs)
        for slot, value in zip(self._inputs, inputs, strict=True):
            if isinstance(slot, torch.Tensor):
                slot.copy_(value)
        self._graph.replay()
        return self._outputs
