"""Finding the scan on a scanner's screen, and removing what was drawn over it."""
