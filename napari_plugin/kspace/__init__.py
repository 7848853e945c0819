"""The parts of the window that only k-space has: masks, and the region of an adaptive scan."""
