"""What a thread does before it runs torch beside a window."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def prepare_torch() -> None:
    import torch  # slow to import, which would stall the window

    # The thread count is per thread, and the window needs a core of its own.
    torch.set_num_threads(max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) - 1)))
    if sys.platform == "linux" and find_spec("triton"):
        # torch's optimisers import triton, which crashes if it binds to the LLVM that Mesa has loaded.
        flags = sys.getdlopenflags()
        sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
        try:
            import_module("triton")
        finally:
            sys.setdlopenflags(flags)
