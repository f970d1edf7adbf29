"""Few enough columns for least squares, when the table has too many for its rows."""

import numpy as np

from outlier_core.features.table import Features
from outlier_core.learners.design import Design


def narrowed(design: Design, features: Features, targets: list[np.ndarray]) -> Design:
    most = min(max(features.n_rows // 3, 2), 400)
    if len(design.keys) <= most:
        return design
    X = design.matrix(features)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    strength = np.abs(np.clip(targets[0], -2, 2) @ X)
    return design.only(strength >= np.sort(strength)[-most])
