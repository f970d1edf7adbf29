"""Seeded property tests."""

import tempfile
from contextlib import contextmanager
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tables.support import (
    assert_same_flags,
    assert_same_values,
    detect,
    flagged,
    inputs_of,
    make_table,
    read,
    score,
    with_column,
    write,
    write_parts,
)

from outlier_core.errors import InputError
from outlier_core.sources import pieces


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def ticks(bound):
    return st.integers(-bound, bound)


NUMBERS = [
    (pa.float64(), st.floats()),
    (pa.float64(), st.floats(-100, 100)),
    (pa.float32(), st.floats(width=32)),
    (pa.int64(), ticks(2**63 - 1)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.int8(), ticks(3)),
    (pa.bool_(), st.booleans()),
    (pa.decimal128(38, 4), ticks(10**20).map(lambda units: Decimal(units).scaleb(-4))),
    (pa.string(), ticks(1000).map(str)),
]
OTHERS = [
    (pa.string(), st.text(max_size=5)),
    (pa.string_view(), st.sampled_from(["a", "b", ""])),
    (pa.dictionary(pa.int8(), pa.string()), st.sampled_from(["007", "7", "<b>|"])),
    (pa.binary(), st.binary(max_size=3)),
    (pa.timestamp("ns"), ticks(2**62)),
    (pa.timestamp("us", "Asia/Kolkata"), st.integers(0, 250_000_000_000_000_000)),
    (pa.date32(), st.integers(-700_000, 2_900_000)),
    (pa.time64("us"), st.integers(0, 86_399_999_999)),
    (pa.duration("ms"), ticks(10**12)),
    (pa.list_(pa.int32()), st.lists(ticks(5), max_size=2)),
    (pa.struct({"a": pa.float64()}), st.fixed_dictionaries({"a": st.none() | st.floats()})),
    (pa.null(), st.none()),
]


@st.composite
def small_tables(draw):
    """A column repeats values from a drawn pool, so ties, constants and extremes are all common."""
    n_rows = draw(st.sampled_from([40, 12, 25, 90, 10, 150, 3]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))

    def column(kinds):
        kind, values = draw(st.sampled_from(kinds))
        pool = draw(st.lists(values, min_size=1, max_size=20)) + [None] * draw(st.integers(0, 1))
        return pa.array([pool[i] for i in rng.integers(len(pool), size=n_rows)], kind)

    names = draw(st.lists(st.text(min_size=1, max_size=4).filter(lambda name: "\0" not in name), max_size=4))
    columns = {name: column(NUMBERS + OTHERS) for name in names}
    if draw(st.booleans()):
        columns["smooth"] = pa.array(rng.normal(size=n_rows))
    return pa.table(
        columns | {"y": column(NUMBERS) if draw(st.integers(0, 3)) < 3 else rng.normal(size=n_rows)}
    )


@pytest.mark.charts
@seeded(120)
@given(small_tables(), st.sampled_from(["auto", "linear"]), st.integers(1, 100))
def test_any_small_table_comes_out_whole_or_is_refused_in_our_own_words(table, learner, row_group_size):
    with scratch() as folder:
        source = write(table, folder / "in.parquet", row_group_size=row_group_size)
        try:
            summary = detect(source, folder / "out", learner=learner, split=True)
        except InputError as error:
            assert "'y'" in str(error) or "feature" in str(error)
            assert not (folder / "out").exists()
            return
        flags = read(folder / "out" / "flags")
        if "columns" in summary["model"]:  # a target of two values is a label
            flags = flags.drop_columns("outlier_column")
        assert_same_values(inputs_of(flags), pq.ParquetFile(source).read())
        assert len(read(folder / "out" / "quarantine")) == len(flagged(flags)) == summary["outliers"]
        assert score(source, folder / "out", folder / "again")["rows"] == len(table)


def curved(n_rows, seed):
    table = make_table(n_rows, seed)
    return with_column(table, "y", table["y"].to_numpy() + 6 * np.sin(table["size"].to_numpy()))


@pytest.fixture(
    scope="module", params=[("linear", make_table, 25_000), ("auto", curved, 1500)], ids=lambda p: p[0]
)
def baseline(request, tmp_path_factory):
    """A table, a learner and the flags. The first has more rows than the sample takes."""
    learner, make, n_rows = request.param
    folder, table = tmp_path_factory.mktemp("baseline"), make(n_rows, 3)
    detect(write(table, folder / "in.parquet"), folder / "out", learner=learner)
    flags = read(folder / "out" / "flags")
    assert flagged(flags)
    return table, learner, flags


@seeded(5)
@given(data=st.data())
def test_flags_depend_on_neither_files_nor_column_order_nor_threads(baseline, data):
    table, learner, expected = baseline
    cuts = sorted(data.draw(st.lists(st.integers(0, len(table)), min_size=1, max_size=12)))
    parts = [
        table.slice(start, stop - start).select(data.draw(st.permutations(table.column_names)))
        for start, stop in pairwise([0, *cuts, len(table)])
    ]
    n_threads = data.draw(st.integers(1, 4))
    with scratch() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "BATCH_ROWS", data.draw(st.integers(300, 9000)))
        patch.setattr(pieces, "PIECE_ROWS", data.draw(st.integers(300, 9000)))
        patch.setattr(pa, "cpu_count", lambda: n_threads)
        detect(write_parts(parts, folder / "in"), folder / "out", learner=learner)
        flags = read(folder / "out" / "flags")
    assert_same_flags(flags, expected)
    assert_same_values(flags.select(table.column_names), table)


@seeded(6)
@given(name=st.sampled_from(["y", "size", "count"]), factor=st.sampled_from([1e-9, 0.3048, 7.0, 1e3, 1e12]))
def test_rescaling_a_feature_or_the_target_leaves_the_flags(baseline, name, factor):
    table, learner, expected = baseline
    with scratch() as folder:
        source = write(with_column(table, name, table[name].to_numpy() * factor), folder / "in.parquet")
        detect(source, folder / "out", learner=learner)
        assert flagged(read(folder / "out" / "flags")) == flagged(expected)
