"""The echo paper's own method and its authors' models, in plain torch."""
