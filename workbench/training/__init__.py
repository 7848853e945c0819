"""Training of the shipped models on simulated clips."""
