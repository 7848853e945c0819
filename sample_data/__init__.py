"""Simulators, and the samples made from them."""
