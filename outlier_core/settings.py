"""What to detect and how. Standard library only, so that the command line starts at once."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from outlier_core.errors import InputError

MethodName = Literal[
    "auto",
    "elo",
    "dbrm-lasso",
    "dbrm-enet",
    "three-sigma",
    "hampel",
    "ocsvm",
    "cv-error",
    "lts",
    "lad-lasso",
    "ipod-hard",
    "ipod-soft",
]
LearnerName = Literal["auto", "linear", "pls", "svr", "trees"]
METHODS: tuple[str, ...] = get_args(MethodName)
LEARNERS: tuple[str, ...] = get_args(LearnerName)

STAGES = ("screen_candidates", "repeat_ensemble", "fit_penalized", "refit_on_normal")

FLAG_COLUMNS = (
    "is_outlier",
    "outlier_score",
    "outlier_p_value",
    "outlier_expected",
    "outlier_low",
    "outlier_high",
    "outlier_reason",
)

DEFAULT_SENSITIVITY = 0.05


@dataclass(frozen=True)
class Settings:
    """Everything that decides the flags, besides the data."""

    target: str
    features: tuple[str, ...] = ()  # empty: every usable column
    exclude: tuple[str, ...] = ()
    group_by: tuple[str, ...] = ()
    method: str = "auto"
    learner: Any = "auto"  # one of LEARNERS or, in Python, a scikit-learn regressor
    sensitivity: float = DEFAULT_SENSITIVITY  # the chance that a table with no errors gets any flag
    seed: int = 0
    candidate_share: float = 0.3  # dbrm-*: the share of rows that get a shift
    penalty: float | None = None  # the penalized methods' alpha; None tunes it
    l1_ratio: float | None = None  # 1 is the lasso, less is the elastic net; None is the method's own
    n_submodels: int = 100  # elo
    max_components: int = 30  # PLS
    max_rounds: int = 30  # of the repeated ensemble
    check_features: bool = False  # three-sigma, hampel: also test each numeric feature

    def __post_init__(self) -> None:
        for field in ("features", "exclude", "group_by"):  # one name, or any sequence of them
            names = getattr(self, field)
            object.__setattr__(self, field, (names,) if isinstance(names, str) else tuple(map(str, names)))
        known_learner = (
            self.learner in LEARNERS if isinstance(self.learner, str) else hasattr(self.learner, "fit")
        )
        rules = {
            "method": (self.method in METHODS, f"one of {', '.join(METHODS)}"),
            "learner": (known_learner, f"one of {', '.join(LEARNERS)}, or a scikit-learn regressor"),
            "sensitivity": (0 < self.sensitivity < 1, "between 0 and 1"),
            "seed": (self.seed >= 0, "0 or more"),
            "candidate_share": (0 < self.candidate_share <= 0.5, "above 0 and at most 0.5"),
            "penalty": (self.penalty is None or self.penalty > 0, "above 0"),
            "l1_ratio": (self.l1_ratio is None or 0 < self.l1_ratio <= 1, "above 0 and at most 1"),
            "n_submodels": (self.n_submodels >= 1, "1 or more"),
            "max_components": (self.max_components >= 1, "1 or more"),
            "max_rounds": (self.max_rounds >= 1, "1 or more"),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")
