"""A function replayed as one CUDA graph, since small kernels take longer to launch than to run."""

from collections.abc import Callable

import torch

_PLAIN_CALLS = 3
"""These fill caches and let cuDNN choose its algorithms, which a capture must not do."""


class Replayed[Result]:
    """`function`, which must keep its shapes, update its state in place and never wait for the device.

    Each call overwrites the tensors of the last result. On any device but CUDA, it is a plain call.
    """

    def __init__(self, function: Callable[..., Result], device: torch.device) -> None:
        self._function, self._device, self._calls = function, device, 0
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def __call__(self, *inputs: torch.Tensor) -> Result:
        """`inputs` may lie on the CPU."""
        self._calls += 1
        if self._stream is None:
            return self._function(*(each.to(self._device) for each in inputs))
        with torch.cuda.device(self._device):
            if self._calls <= _PLAIN_CALLS:
                return self._aside(self._stream, inputs)
            if self._graph is None:
                self._inputs, graph = (
                    [each.to(self._device, copy=True) for each in inputs],
                    torch.cuda.CUDAGraph(),
                )
                # Other threads, such as the window's or the reference's, may go on using the device.
                with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._result = self._function(*self._inputs)
                self._graph = graph
            for kept, new in zip(self._inputs, inputs, strict=True):
                kept.copy_(new, non_blocking=True)
            self._graph.replay()
        return self._result

    def _aside(self, stream: torch.cuda.Stream, inputs: tuple[torch.Tensor, ...]) -> Result:
        """On the stream of the capture, to which autograd ties the weights at their first use."""
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = self._function(*(each.to(self._device) for each in inputs))
        torch.cuda.current_stream().wait_stream(stream)
        return result
