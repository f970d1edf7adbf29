"""What to detect and how. Standard library only, so that the command line starts at once."""

import csv
import operator
import os
from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields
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
OUTLIER_COLUMN = "outlier_column"  # one more flag column, unless there is one numeric target
ALL_FLAG_COLUMNS = (*FLAG_COLUMNS, OUTLIER_COLUMN)

DEFAULT_SENSITIVITY = 0.05


Names = tuple[str, ...]

_LIMITS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def option(default: Any, help: str, group: str = "", **more: Any) -> Any:
    """A dataclass field that is also an option of the command line, and of the run form or the block.

    `group` is its section in `--help`. `more` may hold limits (gt, ge, lt, le), `choices` (a Literal),
    `metavar`, `unset` (what None means), `path=True`, and `form=True` (the flows have it, not the block).
    """
    return field(default=default, metadata={"help": help, "group": group, **more})


def limits_of(declared: Field) -> dict[str, Any]:
    return {name: limit for name, limit in declared.metadata.items() if name in _LIMITS}


def as_path(path: Any) -> Any:
    """A Path as text, and text without the line break that ends it when it is pasted into a form."""
    return os.fspath(path).rstrip("\r\n") if isinstance(path, str | os.PathLike) else path


def as_names(names: Any) -> Names:
    """One name, any sequence of them, or None. A form's empty field names nothing."""
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(str(name) for name in (names if several else [names]) if name not in (None, ""))


def split_names(text: str) -> list[str]:
    """A,B as two names; "A,B" in double quotes as one."""
    return [name for line in csv.reader(text.splitlines(), skipinitialspace=True) for name in line if name]


def check_options(options: Any) -> None:
    """For a dataclass of options: refuse a value that is out of range, and tidy names and paths."""
    for declared in fields(options):
        name, value = declared.name, getattr(options, declared.name)
        limits, choices = limits_of(declared), get_args(declared.metadata.get("choices"))
        if declared.type == Names:
            object.__setattr__(options, name, as_names(value))
        elif "path" in declared.metadata:
            object.__setattr__(options, name, as_path(value))
        elif choices and value not in choices and not (name == "learner" and hasattr(value, "fit")):
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        elif value is not None and not all(getattr(operator, how)(value, limits[how]) for how in limits):
            wanted = " and ".join(f"{_LIMITS[how]} {limit}" for how, limit in limits.items())
            raise InputError(f"{name} must be {wanted}, not {value!r}.")


@dataclass(frozen=True)
class Settings:
    """Everything that decides the flags, besides the data."""

    target: Names = option(
        (), "The columns to check, as a,b. Empty means all that can be.", metavar="A,B", form=True
    )
    features: Names = option(
        (), "The columns that explain the target. Empty means every usable column.", "detection", form=True
    )
    exclude: Names = option((), "Columns neither to check nor to use.", "detection", form=True)
    group_by: Names = option((), "Give each group of these columns its own model.", "detection", form=True)
    method: str = option(
        "auto",
        "auto runs the four stages; the others are the papers' methods and their rivals.",
        "detection",
        choices=MethodName,
        metavar="M",
        form=True,
    )
    learner: Any = option(  # in Python, also a scikit-learn regressor
        "auto",
        "The model of normal rows. auto picks the one that predicts them best.",
        "detection",
        choices=LearnerName,
        form=True,
    )
    sensitivity: float = option(
        DEFAULT_SENSITIVITY,
        "Aims at this chance of any flag in a table with no errors; small tables with heavy tails "
        "exceed it. Higher flags more.",
        "detection",
        gt=0,
        lt=1,
        metavar="Q",
        form=True,
    )
    seed: int = option(0, "The same input and seed give the same flags.", "detection", ge=0)
    candidate_share: float = option(
        0.3, "dbrm-lasso, dbrm-enet: the share of rows that may get a shift.", "tuning", gt=0, le=0.5
    )
    penalty: float | None = option(
        None, "Penalized methods: the penalty's strength.", "tuning", gt=0, metavar="ALPHA", unset="tuned"
    )
    l1_ratio: float | None = option(
        None, "1 is the lasso, less is the elastic net.", "tuning", gt=0, le=1, unset="the method's own"
    )
    n_submodels: int = option(100, "elo: the sub-models in each round.", "tuning", ge=1)
    max_components: int = option(30, "PLS: the most components to try.", "tuning", ge=1)
    max_rounds: int = option(30, "The most rounds of the repeated ensemble.", "tuning", ge=1)
    check_features: bool = option(False, "three-sigma, hampel: also test each numeric feature.", "tuning")
    key: Names = option((), "The columns that identify a row. They are never features.", "output", form=True)

    def __post_init__(self) -> None:
        check_options(self)

    @property
    def only_target(self) -> str:
        """For the work that is about one column."""
        if len(self.target) != 1:
            raise InputError(f"This needs exactly one target, and {len(self.target)} are named.")
        return self.target[0]
