"""The tabs under the pictures."""

import qtpy  # noqa: F401  (before pyqtgraph, so that both use the same Qt binding)
