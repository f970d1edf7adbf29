"""Reusable settings. Every Prefect server and worker imports this module at start: keep it light."""

from typing import Annotated, Any, Self

from prefect.blocks.core import Block
from prefect.filesystems import LocalFileSystem
from pydantic import BeforeValidator, Field, HttpUrl, create_model, model_validator

from outlier_core.run.request import OPTIONS
from outlier_core.settings import Names, as_path, limits_of
from prefect_outliers.tasks.options import plain_type

PATH = BeforeValidator(as_path)


def form_field(name: str, **more: Any) -> Any:
    """An option's description and limits, for the UI."""
    return Field(description=OPTIONS[name].metadata["help"], **limits_of(OPTIONS[name]) | more)


def _block_field(name: str) -> Any:
    declared = OPTIONS[name]
    about, kind = declared.metadata, plain_type(declared)
    if kind == Names:
        return list[str], form_field(name, default=[])
    if "path" in about:
        return Annotated[str, PATH], form_field(name, default=declared.default)
    if "unset" in about:  # the UI draws `float | None` as a choice between types, so 0 stands for None
        text = f"{about['help']} 0 means {about['unset']}."
        return kind, Field(default=0, description=text, ge=0, le=about.get("le"))
    return about.get("choices", kind), form_field(name, default=declared.default)


_RARER = {name: _block_field(name) for name, declared in OPTIONS.items() if "form" not in declared.metadata}


class OutlierSettings(Block, create_model("RarerOptions", **_RARER)):  # type: ignore[misc]
    """The rarer options of the detect_outliers and score_outliers flows, saved once for many runs.

    Example:
        ```python
        from prefect_outliers.flows import detect_outliers
        from prefect_outliers.tasks import OutlierSettings

        detect_outliers("sales.parquet", "price", "checked", settings=OutlierSettings.load("BLOCK_NAME"))
        ```
    """

    _block_type_name = "Outlier Settings"
    # The UI draws a missing logo as a broken image, and takes only a web address: this is one of Prefect's.
    _logo_url = HttpUrl(str(LocalFileSystem._logo_url))

    @model_validator(mode="after")
    def _refuse_unknown_options(self) -> Self:
        # Not extra="forbid": that enters the schema, and the server then refuses references to saved blocks.
        prefects_own = ("block_type_slug", "_")
        if unknown := [name for name in self.model_extra or () if not name.startswith(prefects_own)]:
            raise ValueError(f"Outlier Settings has no option {', '.join(unknown)}.")
        return self

    def options(self) -> dict[str, Any]:
        """The fields, as `build_request` takes them."""
        given = {name: getattr(self, name) for name in _RARER}
        return {
            name: value for name, value in given.items() if value or "unset" not in OPTIONS[name].metadata
        }
