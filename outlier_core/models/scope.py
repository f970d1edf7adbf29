"""Which of a table's columns a fit is about, from the settings and the schema alone."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import pyarrow as pa

from outlier_core.columns.values import kind_of
from outlier_core.errors import InputError
from outlier_core.settings import ALL_FLAG_COLUMNS, Settings
from outlier_core.sources.names import listed, resolve_all

MAX_COLUMNS = 20_000
MAX_CHECKED_COLUMNS = 5_000
THE_KEY = "the key"  # why a column is left out; a saved model knows its key by this


def settle(settings: Settings, schema: pa.Schema, ignore: Collection[str] = ()) -> Settings:
    """The settings with every name as the table spells it. `ignore` names columns that are no features."""
    names = schema.names
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is called {listed(repeated)}. Rename them.")

    spelled = partial(resolve_all, available=names)
    features = spelled(settings.features)
    ignored = (name for name in ignore if name in names and name not in features)
    settled = replace(
        settings,
        target=spelled(settings.target),
        key=spelled(settings.key),
        features=features,
        group_by=spelled(settings.group_by),
        exclude=spelled((*settings.exclude, *ignored)),
    )
    _check_roles(settled, schema)
    usable, left_out = sorted_out(settled, schema)
    if not (usable or settled.target):
        raise nothing_to_check(left_out)
    width = len(usable)
    if len(settled.target) != 1 and width + len(settled.target) > MAX_CHECKED_COLUMNS:
        raise InputError(
            f"There are {width + len(settled.target):,} columns, and without a single target the limit is "
            f"{MAX_CHECKED_COLUMNS:,}. Name one target, or the features."
        )
    if width > MAX_COLUMNS:
        raise InputError(
            f"There are {width:,} feature columns, and the limit is {MAX_COLUMNS:,}. Name features."
        )
    return settled


def nothing_to_check(left_out: dict[str, str]) -> InputError:
    whys = [f"{name} ({why})" for name, why in left_out.items()]
    return InputError(f"No column can be checked: {listed(whys)}.")


def _check_roles(settings: Settings, schema: pa.Schema) -> None:
    for target in settings.target:
        dtype = schema.field(target).type
        if kind_of(dtype) == "empty":
            raise InputError(f"The target {target!r} is null in every row.")
        if kind_of(dtype) not in ("number", "text"):
            raise InputError(f"The target {target!r} must be numeric or a label, and is {dtype}.")
        if target in settings.group_by or (target in settings.features and len(settings.target) == 1):
            raise InputError(f"The target {target!r} cannot also be in features or group_by.")
    for name in settings.key:
        if name in (*settings.target, *settings.features):
            raise InputError(f"The key {name!r} cannot also be a target or a feature.")
    for name in (*settings.features, *settings.group_by, *settings.key):
        is_uuid_key = name in settings.key and schema.field(name).type == pa.uuid()
        if kind_of(schema.field(name).type) == "other" and not is_uuid_key:
            raise InputError(
                f"Column {name!r} cannot be a feature, a group or a key: it is {schema.field(name).type}."
            )
    if len(settings.target) != 1 and (option := one_column_option(settings)):
        raise InputError(f"{option} is for one numeric column. Name that column as the only target.")


def one_column_option(settings: Settings) -> str:
    """The name of an option that was given and that only the model of one numeric column has, if any."""
    given = {
        "method": settings.method != "auto",
        "learner": settings.learner not in ("auto", "linear"),
        "group_by": bool(settings.group_by),
    }
    return next((name for name, is_given in given.items() if is_given), "")


def sorted_out(settings: Settings, schema: pa.Schema) -> tuple[list[str], dict[str, str]]:
    """The columns besides the targets that may be used, and why the others may not."""
    names, left_out = [], {}
    asked, excluded, targets = set(settings.features), set(settings.exclude), set(settings.target)
    for field in schema:
        if field.name in settings.group_by:
            names.append(field.name)
        elif field.name in settings.key:
            left_out[field.name] = THE_KEY
        elif field.name in targets or (asked and field.name not in asked):
            continue
        elif field.name in excluded:
            left_out[field.name] = "excluded"
        elif field.name in ALL_FLAG_COLUMNS and not asked:
            left_out[field.name] = "named like a flag column"
        elif kind_of(field.type) == "other":
            left_out[field.name] = "nested or binary"
        else:
            names.append(field.name)
    return names, left_out


def columns_to_sample(settings: Settings, schema: pa.Schema) -> list[str]:
    return [*sorted_out(settings, schema)[0], *settings.target]
