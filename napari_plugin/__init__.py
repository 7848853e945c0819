"""The napari client of the engine."""
