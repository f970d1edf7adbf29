"""Run a suite or checkpoint from the user's own Great Expectations project, and build its Data Docs."""

import importlib.util
import sys
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
import pyarrow as pa
from great_expectations.datasource.fluent.pandas_datasource import DataFrameAsset

from outlier_core.errors import InputError
from outlier_core.validation import default, expectation, internals, rows  # noqa: F401  # registers ours
from outlier_core.validation.checks import Checks, Outcome, Subject
from outlier_core.validation.outcomes import outcome_of
from outlier_core.validation.results import list_keys_in_docs, name_rows, name_run


def preflight(checks: Checks, n_rows: int) -> None:
    rows.check_row_count(checks.gx_rows, 0 if checks.gx_rows == "flagged" else n_rows)
    with _opened(checks.gx_project) as context:
        _load(context, checks)


def run(
    checks: Checks, flags: Iterable[pa.Table], subject: Subject
) -> tuple[list[Outcome], list[dict[str, Any]], str]:
    """The outcomes, Great Expectations' own results, and the address of the Data Docs."""
    table, positions = rows.select(flags, checks.gx_rows)
    name = checks.gx_suite or checks.gx_checkpoint
    with _opened(checks.gx_project) as context:
        loaded = _load(context, checks)
        outcomes: list[Outcome] = []
        documents: list[dict[str, Any]] = []
        try:
            frame = rows.as_frame(table, positions)
            if checks.gx_suite:
                results = _run_suite(loaded, frame, checks.gx_rows)
            else:
                results = loaded.run(batch_parameters={"dataframe": frame}).run_results
            for key, result in results.items():
                name_run(result, subject)
                for each in result.results:
                    name_rows(each, frame, subject.key)
                documents.append(result.to_json_dict())
                for each in result.results:
                    list_keys_in_docs(each)
                internals.store_result(context, key, result)
                outcomes += [outcome_of(each, result.suite_name, frame.columns) for each in result.results]
            pages = [*results, *(key.expectation_suite_identifier for key in results)]
            sites = context.build_data_docs(resource_identifiers=pages)
        except Exception as error:  # its text may quote cells, so that goes into the document alone
            outcomes.append(
                Outcome(
                    name, "broken", f"{name!r} could not run ({type(error).__name__}); see validation.json."
                )
            )
            documents.append({"success": False, "exception_traceback": traceback.format_exc()})
            sites = {}
    return outcomes, documents, next(iter(sites.values()), "")


@contextmanager
def _opened(project: str) -> Iterator[Any]:
    """The project's context. The caller's own current project is put back after."""
    root = Path(project).expanduser().absolute()
    homes = [home for home in (root, root / "gx") if (home / "great_expectations.yml").is_file()]
    if not homes:
        raise InputError(
            f"{project} is not a Great Expectations project: it has no gx/great_expectations.yml."
        )
    with internals.keeping_current_project():
        with _blaming(f"The Great Expectations project {project}"):
            context = gx.get_context(mode="file", context_root_dir=homes[0])
        for plugin in sorted(homes[0].glob("plugins/expectations/*.py")):
            with _blaming(str(plugin)):
                _register(plugin, plugin.stat().st_mtime_ns)
        yield internals.without_progress_bars(context)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what} could not be loaded: {type(error).__name__}: {error}") from error


@cache
def _register(plugin: Path, version: int) -> None:
    spec = importlib.util.spec_from_file_location(f"gx_plugin_{plugin.stem}", plugin)
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def _load(context: Any, checks: Checks) -> Any:
    """The suite or the checkpoint, once it is known that all of it would run, and on our rows."""
    kind, name = ("suite", checks.gx_suite) if checks.gx_suite else ("checkpoint", checks.gx_checkpoint)
    with _blaming(f"The {kind} {name!r}"):
        names = internals.saved_names(context, kind)
        if name not in names:
            raise InputError(
                f"{checks.gx_project} has no {kind} {name!r}. It has: {', '.join(names) or 'none'}."
            )
        if checks.gx_suite:
            return _whole(context, context.suites.get(name))
        checkpoint = context.checkpoints.get(name)
        if not checkpoint.validation_definitions:
            raise InputError(f"The checkpoint {name!r} has no validation definitions.")
        for definition in checkpoint.validation_definitions:
            _whole(context, definition.suite)
            if not isinstance(definition.asset, DataFrameAsset):
                raise InputError(
                    f"The checkpoint {name!r} reads the asset {definition.asset.name!r}, not the run's rows. "
                    "Base it on a pandas dataframe asset, or name its suite instead."
                )
        return checkpoint


def _whole(context: Any, suite: Any) -> Any:
    """Great Expectations drops what it cannot build from a saved suite, and the rest then passes."""
    saved = Counter(internals.saved_types(context, suite.name))
    if lost := saved - Counter(each.expectation_type for each in suite.expectations):
        raise InputError(
            f"The suite {suite.name!r} holds Expectations that could not be loaded: {', '.join(lost)}. "
            "Define custom ones in gx/plugins/expectations/*.py, or import them before the run."
        )
    if not saved:
        raise InputError(f"The suite {suite.name!r} has no Expectations, so it would pass on any rows.")
    return suite


def _run_suite(suite: Any, frame: pd.DataFrame, which: str) -> dict[Any, Any]:
    """The data source lives in a throwaway project, so that the user's is not changed."""
    throwaway = internals.without_progress_bars(gx.get_context(mode="ephemeral"))
    source = throwaway.data_sources.add_pandas(default.SUITE)
    definition = source.add_dataframe_asset(f"{which}_rows").add_batch_definition_whole_dataframe(which)
    batch = definition.get_batch({"dataframe": frame})
    result = batch.validate(suite)
    run_id = gx.RunIdentifier(run_name=default.SUITE, run_time=datetime.now(UTC))
    result.meta.update(run_id=run_id, validation_time=run_id.run_time)
    return {internals.result_key(result, batch.id): result}
