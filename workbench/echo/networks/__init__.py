"""The networks of the echo half."""
