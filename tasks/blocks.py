"""Reusable settings. Every Prefect server and worker imports this module at start: keep it light."""

from typing import Any, Self

from prefect.blocks.core import Block
from pydantic import Field, model_validator

from outlier_core.settings import Settings
from outlier_core.validation import Checks, WhichRows
from prefect_outliers.tasks.options import HELP


class OutlierSettings(Block):
    """The rarer options of the detect_outliers and score_outliers flows, saved once for many runs.

    Example:
        ```python
        from prefect_outliers.flows import detect_outliers
        from prefect_outliers.tasks import OutlierSettings

        detect_outliers("sales.parquet", "price", "checked", settings=OutlierSettings.load("BLOCK_NAME"))
        ```
    """

    _block_type_name = "Outlier Settings"

    seed: int = Field(default=Settings.seed, ge=0, description=HELP["seed"])
    keep: list[str] = Field(default=[], description=HELP["keep"])
    dask: str = Field(default="", description=HELP["dask"])

    min_scored_share: float = Field(
        default=Checks.min_scored_share, ge=0, le=1, description=HELP["min_scored_share"]
    )
    gx_project: str = Field(default="", description=HELP["gx_project"])
    gx_suite: str = Field(default="", description=HELP["gx_suite"])
    gx_checkpoint: str = Field(default="", description=HELP["gx_checkpoint"])
    gx_rows: WhichRows = Field(default=Checks.gx_rows, description=HELP["gx_rows"])

    candidate_share: float = Field(
        default=Settings.candidate_share, gt=0, le=0.5, description=HELP["candidate_share"]
    )
    # The UI draws `float | None` as a choice between types, so 0 stands for None.
    penalty: float = Field(default=0, ge=0, description=f"{HELP['penalty']} 0 tunes it.")
    l1_ratio: float = Field(default=0, ge=0, le=1, description=f"{HELP['l1_ratio']} 0 is the method's own.")
    n_submodels: int = Field(default=Settings.n_submodels, ge=1, description=HELP["n_submodels"])
    max_components: int = Field(default=Settings.max_components, ge=1, description=HELP["max_components"])
    max_rounds: int = Field(default=Settings.max_rounds, ge=1, description=HELP["max_rounds"])
    check_features: bool = Field(default=Settings.check_features, description=HELP["check_features"])

    @model_validator(mode="after")
    def _refuse_unknown_options(self) -> Self:
        # Not extra="forbid": that enters the schema, and the server then refuses references to saved blocks.
        prefects_own = ("block_type_slug", "_")
        if unknown := [name for name in self.model_extra or () if not name.startswith(prefects_own)]:
            raise ValueError(f"Outlier Settings has no option {', '.join(unknown)}.")
        return self

    def options(self) -> dict[str, Any]:
        """The fields, as `build_request` takes them."""
        return {**dict(self), "penalty": self.penalty or None, "l1_ratio": self.l1_ratio or None}
