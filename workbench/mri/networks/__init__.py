"""The networks of the k-space half."""
