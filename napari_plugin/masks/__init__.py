"""Learning and viewing k-space masks in the window."""
