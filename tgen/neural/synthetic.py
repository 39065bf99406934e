"""Made-up terrain, from plains to crags: training data, and a probe for checking models."""

import numpy as np
from numpy.typing import NDArray


def synthetic_terrain(size: int, seed: int, slope: float | None = None) -> NDArray[np.float32]:
    """[size, size] whole-block heights. `slope` is the mean steepness; by default, any."""
    random = np.random.default_rng(seed)
    land = _fractal(size, random, roughness=random.uniform(1.7, 2.4))
    style = random.integers(4)
    if style == 1:  # ridges
        land = 0.4 * _fractal(size, random, roughness=2.2) - np.abs(land)
    elif style == 2:  # hills that rise from a plain
        land = np.logaddexp(0, 3 * land)
    elif style == 3:  # a plateau and its scarp
        land = np.tanh(2 * land) + 0.3 * land
    if slope is None:
        slope = np.exp(random.uniform(np.log(0.12), np.log(2.0)))
    land *= slope / np.hypot(*np.gradient(land)).mean()
    heights: NDArray[np.float32] = np.rint(land + random.uniform(0, 100)).astype(np.float32)
    return heights


def _fractal(size: int, random: np.random.Generator, roughness: float) -> NDArray[np.float64]:
    """Noise of deviation 1 whose amplitude falls as frequency ** -roughness."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    longest, shortest = random.uniform(100, 500), random.uniform(2, 16)
    amplitude = np.hypot(frequency, 1 / longest) ** -roughness
    amplitude *= np.exp(-((frequency * shortest) ** 2))
    spectrum = np.fft.rfft2(random.standard_normal((size, size))) * amplitude
    noise = np.fft.irfft2(spectrum, (size, size))
    normal: NDArray[np.float64] = (noise - noise.mean()) / noise.std()
    return normal
