"""Echocardiography: sector geometry, measurement tasks and beats."""
