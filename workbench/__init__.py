"""The Linewise engine."""
