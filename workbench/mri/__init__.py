"""MRI: the Fourier acquisition, masks, and the posterior over a cine."""
