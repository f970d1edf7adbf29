"""Make a result of the user's suite say which run it belongs to, and which rows it means."""

import re
from typing import Any
from urllib.parse import quote

import pandas as pd

from outlier_core.validation.checks import Subject
from outlier_core.validation.outcomes import columns_of

_INDEX_LISTS = ("partial_unexpected_index_list", "unexpected_index_list")


def name_run(result: Any, subject: Subject) -> None:
    """Data Docs show the asset's name in their index and in the heading of the result."""
    source, out = (_without_markup(path) for path in (subject.source, subject.out))
    named = {"data_asset_name": f"{source}, checked into {out}", "source": source, "output": out}
    result.meta["batch_spec"] = {**result.meta.get("batch_spec", {}), **named}


def name_rows(result: Any, frame: pd.DataFrame, key: tuple[str, ...]) -> None:
    """Give each unexpected row's key beside its position, in Great Expectations' own form for keys.

    Afterwards, and not through `result_format`: a checkpoint refuses to run once that has been changed.
    """
    found = result.result
    key = tuple(name for name in key if name in frame.columns)
    if not key or "unexpected_index_column_names" in found:  # or else the user has chosen these
        return
    shown = list(dict.fromkeys([*key, *columns_of(result)]))
    for name in _INDEX_LISTS:
        if found.get(name):
            records = frame.loc[found[name], shown].astype(object).to_dict("index")
            found[name] = [{"position": position, **cells} for position, cells in records.items()]
            found["unexpected_index_column_names"] = list(dict.fromkeys([*key, "position"]))


def list_keys_in_docs(result: Any) -> None:
    """Data Docs show keys only from the full list of rows, and head a shorter one "Sampled"."""
    found = result.result
    if "unexpected_index_column_names" in found and found.get("partial_unexpected_index_list"):
        found.setdefault("unexpected_index_list", found["partial_unexpected_index_list"])


def _without_markup(path: str) -> str:
    """Older releases put the name into their pages as it is."""
    return re.sub("[<>&\"']", lambda match: quote(match[0]), path)
