"""Fewer points for a chart, with the same outline."""

import numpy as np

MOST_POINTS = 1_500


def outline(values: np.ndarray, most: int = MOST_POINTS) -> np.ndarray:
    """Indices, in order: both ends, and the lowest and highest point of each short stretch."""
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-len(values) // (most // 2 - 1))
    stretches = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    starts = width * np.arange(len(stretches))
    ends = [0, len(values) - 1]
    return np.unique([*ends, *starts + stretches.argmin(1), *starts + stretches.argmax(1)])
