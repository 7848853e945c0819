"""What a thread does before it runs torch beside a window."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def leave_a_core() -> None:
    """For the window. The count of torch's threads is set for the calling thread alone."""
    import torch  # slow to import, which would stall the window

    torch.set_num_threads(max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) - 1)))


def prepare_torch() -> None:
    leave_a_core()
    if sys.platform == "linux" and find_spec("triton"):
        # torch's optimisers import triton, which crashes if it binds to the LLVM that Mesa has loaded.
        flags = sys.getdlopenflags()
        sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
        try:
            import_module("triton")
        finally:
            sys.setdlopenflags(flags)
