"""`Model.describe()` in words for a reader who does not know the product."""

from typing import Any

_METHODS = {
    "auto": "Screening, a repeated ensemble, a penalized fit, then a refit on normal rows",
    "elo": "Kaneko's ensemble learning outlier detection",
    "dbrm-lasso": "Choi, Park and Lee's difference-based screening, with the lasso",
    "dbrm-enet": "Choi, Park and Lee's difference-based screening, with the elastic net",
    "three-sigma": "Three standard deviations from the mean",
    "hampel": "Three scaled median absolute deviations from the median",
    "ocsvm": "A one-class support vector machine",
    "cv-error": "Cross-validated prediction errors",
    "lts": "Least trimmed squares",
    "lad-lasso": "Least absolute deviations, with the lasso",
    "ipod-hard": "A shift for each row, by hard thresholding",
    "ipod-soft": "A shift for each row, by soft thresholding",
}


def facts(about: dict[str, Any]) -> dict[str, str]:
    """Label and text; what the method has no word on is left out."""
    rounds, groups = about["rounds"], about.get("groups")
    found = {
        "Method": f"{_METHODS[about['method']]} ({about['method']})",
        "Learner": about["learner"],
        "Transform of the target": about["transform"],
        "Noise": about["noise"],
        "Size of the noise": {"constant": "the same in every row", "local": "varies by row"}.get(
            about.get("scale", "")
        ),
        "Learned from": f"{about['rows_fitted']:,} rows",
        "Set aside by each round": rounds and " → ".join(f"{n:,}" for n in rounds),
        "Groups": groups and "; ".join(f"{key.replace('_', ' ')}: {n:,}" for key, n in groups.items()),
    }
    return {label: str(text) for label, text in found.items() if text}
