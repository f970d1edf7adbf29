"""Users' own scikit-learn regressors."""

from typing import Any


def seeded_copy(regressor: Any, seed: int) -> Any:
    """An unfitted copy, seeded wherever the user gave no seed."""
    from sklearn.base import clone

    copy = clone(regressor, safe=False)
    if hasattr(copy, "get_params"):
        parameters = copy.get_params()
        unseeded = [
            name for name, value in parameters.items() if name.endswith("random_state") and value is None
        ]
        copy.set_params(**dict.fromkeys(unseeded, seed % 2**31))
    return copy
