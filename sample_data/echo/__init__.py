"""An echocardiography simulator: rhythm, then anatomy, then probe, then echoes and display."""

from sample_data.echo.simulator import SimulatedClip, simulate

__all__ = ["SimulatedClip", "simulate"]
