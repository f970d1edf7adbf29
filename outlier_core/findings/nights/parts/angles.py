"""Shares as angles: arcsin(sqrt(share)) is as noisy at one share as at another."""

import numpy as np


def angle(share: np.ndarray) -> np.ndarray:
    return np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def share_of(angles: np.ndarray | float) -> np.ndarray:
    return np.sin(np.clip(angles, 0, np.pi / 2)) ** 2


def angle_noise(counts: np.ndarray) -> np.ndarray:
    return 0.5 / np.sqrt(counts)
