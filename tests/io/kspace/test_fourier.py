import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from workbench.io.kspace.fourier import to_image, to_spectrum


def test_centred_impulse_has_a_flat_real_spectrum():
    impulse = np.zeros((5, 7))
    impulse[2, 3] = 1
    np.testing.assert_allclose(to_spectrum(impulse), 35**-0.5, atol=1e-12)


@given(st.integers(2, 9), st.integers(2, 9))
def test_agrees_with_an_explicit_transform_at_any_size(rows, columns):
    def matrix(size):
        index = np.arange(size) - size // 2
        return np.exp(-2j * np.pi * np.outer(index, index) / size) / size**0.5

    image = np.random.default_rng(0).standard_normal((rows, columns))
    spectrum = matrix(rows) @ image @ matrix(columns)
    np.testing.assert_allclose(to_spectrum(image), spectrum, atol=1e-12)
    np.testing.assert_allclose(to_image(spectrum), image, atol=1e-12)
