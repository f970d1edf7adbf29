"""Multiplicative hashing. Saved models and reviews hold such hashes, so the multiplier must never change."""

import numpy as np

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio; odd, so multiplying by it is one to one
