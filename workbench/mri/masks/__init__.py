"""Undersampling masks: patterns, the closed-form preview and their comparison."""
