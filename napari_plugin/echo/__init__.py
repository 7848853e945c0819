"""The parts of the window that only echo has."""

import qtpy  # noqa: F401  (before pyqtgraph, so that both use the same Qt binding)
