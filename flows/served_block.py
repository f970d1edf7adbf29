"""The block of a served deployment, which both the command line and the UI may change."""

from typing import Any, cast

from prefect.variables import Variable

from prefect_outliers.tasks.blocks import OutlierSettings


def update_block(name: str, asked: OutlierSettings, is_needed: bool) -> tuple[bool, list[str]]:
    """Save the options that `serve` was not given at its last start, and keep the others as they are.

    Returns whether there is such a block, and the options in which an edit prevails over `asked`.
    """
    saved = _saved(name)
    if saved is None and not is_needed:
        return False, []
    memory = name.replace("-", "_")
    now = _values(asked)
    before = _values(OutlierSettings()) | cast(dict, Variable.get(memory, {}))
    kept = {
        option: value
        for option, value in _values(saved or asked).items()
        if now[option] == before[option] != value
    }
    OutlierSettings(**now | kept).save(name, overwrite=True)
    Variable.set(memory, now, overwrite=True)
    return True, list(kept)


def _saved(name: str) -> OutlierSettings | None:
    try:
        return cast(OutlierSettings, OutlierSettings.load(name))
    except ValueError:
        return None


def _values(settings: OutlierSettings) -> dict[str, Any]:
    return {option: getattr(settings, option) for option in OutlierSettings.model_fields}
