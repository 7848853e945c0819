"""MRI readers, one a format, and the steps that they share on the way to a `KSpace`."""
