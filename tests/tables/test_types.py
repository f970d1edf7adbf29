"""Columns of every type, and parts whose types differ, come out with every value kept."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from tables.support import (
    N_ROWS,
    PLANTED,
    assert_same_flags,
    assert_same_values,
    detect,
    flagged,
    inputs_of,
    read,
    thirds,
    with_column,
    write,
    write_parts,
)

from outlier_core.settings import FLAG_COLUMNS
from outlier_core.validation import Checks


def cycled(values, kind=None):
    return pa.array([values[row % len(values)] for row in range(N_ROWS)], kind)


def retyped(table, name, kind):
    return with_column(table, name, table[name].cast(kind))


def dictionary(index):
    return pa.dictionary(index, pa.string())


class TestPartsThatDiffer:
    @pytest.fixture
    def like(self, tmp_path, out):
        def check(parts, whole, **options):
            detect(write(whole, tmp_path / "one.parquet"), tmp_path / "one", **options)
            detect(write_parts(parts, tmp_path / "in"), out, split=True, **options)
            flags, expected = read(out / "flags"), read(tmp_path / "one" / "flags")
            assert_same_flags(flags, expected)
            assert_same_values(flags, expected)
            assert flagged(flags) == PLANTED

        return check

    def test_column_order(self, table, like):
        a, b, c = thirds(table)
        like([a, b.select(b.column_names[::-1]), c], table)

    def test_a_column_added_later_or_dropped(self, table, like):
        whole = with_column(table, "note", [None] * 100 + ["x", "y"] * 50 + [None] * 100)
        a, b, c = thirds(whole)
        required = b.cast(pa.schema(field.with_nullable(field.name != "note") for field in b.schema))
        like([a.drop_columns("note"), required, c.drop_columns("note")], whole)

    @pytest.mark.parametrize(
        ("name", "first", "later", "merged"),
        [
            ("count", pa.int64(), pa.float64(), pa.float64()),
            ("count", pa.int32(), pa.float32(), pa.float64()),
            ("count", pa.uint8(), pa.int8(), pa.int16()),
            ("count", pa.int16(), pa.decimal128(22, 2), pa.decimal128(22, 2)),
            ("kind", dictionary(pa.int8()), pa.string(), pa.string()),
            ("kind", pa.string(), dictionary(pa.int32()), pa.string()),
            ("kind", dictionary(pa.int8()), dictionary(pa.int16()), dictionary(pa.int32())),
            ("kind", pa.string(), pa.string_view(), pa.large_string()),
        ],
        ids=str,
    )
    def test_types_are_widened(self, name, first, later, merged, table, like):
        a, b, c = thirds(table)
        parts = [retyped(a, name, first), retyped(b, name, later), retyped(c, name, first)]
        like(parts, retyped(table, name, merged))

    @pytest.mark.parametrize("guess", [pa.null(), pa.float64(), pa.int32()], ids=str)
    def test_an_all_null_column_in_the_first_part(self, guess, table, like):
        whole = with_column(table, "code", [None] * 100 + ["007", "7"] * 100)
        a, b, c = thirds(whole)
        like([with_column(a, "code", pa.nulls(100, guess)), b, c], whole)

    def test_a_double_is_not_cast_to_the_first_parts_float(self, table, like):
        whole = with_column(table, "extra", [0.5] * 100 + [1e300] * 200)
        a, b, c = thirds(whole)
        like([retyped(a, "extra", pa.float32()), b, c], whole, exclude=("extra",))

    def test_timestamps_in_other_units_and_zones(self, table, like):
        whole = with_column(
            table, "at", cycled([datetime(2024, 3, 31, 1, tzinfo=UTC)], pa.timestamp("ns", "UTC"))
        )
        a, b, c = thirds(whole)
        like([retyped(a, "at", pa.timestamp("ms", "Europe/Paris")), b, c], whole)

    def test_nested_types_that_grew(self, table, like):
        early, late = [{"a": 1}], [{"b": "x", "a": 1.5}]
        whole = with_column(table, "tags", [[{"a": 1.0, "b": None}]] * 100 + [[{"a": 1.5, "b": "x"}]] * 200)
        a, b, c = thirds(table)
        like([with_column(p, "tags", [v] * 100) for p, v in ((a, early), (b, late), (c, late))], whole)

    def test_small_dictionaries_that_would_overflow_if_joined(self, table, tmp_path, out):
        codes = [f"code {row}" for row in range(N_ROWS)]
        parts = [
            retyped(part, "code", dictionary(pa.int8())) for part in thirds(with_column(table, "code", codes))
        ]
        detect(write_parts(parts, tmp_path / "in"), out, split=True)
        assert read(out / "flags")["code"].to_pylist() == codes
        assert read(out / "clean")["code"].type == dictionary(pa.int8())

    def test_pandas_reads_a_widened_column(self, table, tmp_path, out):
        frame = table.to_pandas()
        (tmp_path / "in").mkdir()
        frame[:100].astype({"count": "Int64"}).to_parquet(tmp_path / "in" / "0.parquet")
        frame[100:].assign(count=lambda rows: rows["count"] + 0.25).to_parquet(tmp_path / "in" / "1.parquet")
        detect(tmp_path / "in", out)
        assert pd.read_parquet(out / "flags")["count"].sum() == frame["count"].sum() + 50


@pytest.mark.parametrize("name", ["y", "count"])
@pytest.mark.parametrize("form", ["decimal", "nullable integer", "float32", "dictionary", "text"])
def test_numbers_in_any_form_as_target_or_feature(name, form, table, tmp_path, out):
    numbers = pc.if_else(cycled([True] * 49 + [False]), pc.round(pc.multiply(table[name], 4.0)), None)
    text = numbers.cast(pa.string())
    forms = {
        "decimal": lambda: numbers.cast(pa.decimal128(12, 3)),
        "nullable integer": lambda: numbers.cast(pa.int16()),
        "float32": lambda: numbers.cast(pa.float32()),
        "dictionary": text.dictionary_encode,
        "text": lambda: text,
    }
    detect(write(with_column(table, name, numbers), tmp_path / "plain.parquet"), tmp_path / "plain")
    source = write(with_column(table, name, forms[form]()), tmp_path / "in.parquet")
    summary = detect(source, out)
    flags = read(out / "flags")
    assert_same_flags(flags, read(tmp_path / "plain" / "flags"))
    assert_same_values(inputs_of(flags), pq.read_table(source))
    assert (flagged(flags), summary["unscored"]) == (PLANTED, 6 if name == "y" else 0)


def test_every_kind_of_column_passes_through(table, tmp_path, out, clean_flags):
    extras = {
        "key": pa.array([None, *range(2**63 - N_ROWS, 2**63 - 1)], pa.int64()),
        "unsigned": cycled([2**64 - 1, None, 0], pa.uint64()),
        "floats": cycled([float("nan"), None, -0.0, float("inf"), 5e-324]),
        "half": cycled([1.5, None], pa.float16()),
        "money": cycled([Decimal("12345678901234567890123456789.123456789"), None], pa.decimal128(38, 9)),
        "zoned": cycled([1_711_846_800_000_000_001, None], pa.timestamp("ns", "Europe/Paris")),
        "day": cycled([2_932_896, None], pa.date32()),
        "clock": cycled([1, None], pa.time64("us")),
        "span": cycled([1, None], pa.duration("ms")),
        "bytes": cycled([b"\xff\x00", None]),
        "view": cycled(["a text too long to be inlined", None], pa.string_view()),
        "list": cycled([[1, None], [], None]),
        "pair": cycled([[1.0, 2.0]], pa.list_(pa.float32(), 2)),
        "struct": cycled([{"a": 1, "b": ["x"]}, None, {"a": None, "b": None}]),
        "struct.a": cycled([5]),
        "map": cycled([[("k", 1), ("l", None)], None], pa.map_(pa.string(), pa.int8())),
        "uuid": cycled([b"0123456789abcdef", None], pa.uuid()),
        "json": cycled(['{"a": 1}', None], pa.json_()),
        "nothing": pa.nulls(N_ROWS),
        "ordered": pa.DictionaryArray.from_arrays(
            cycled([2, 0], pa.int8()), ["z", "unused", "a"], ordered=True
        ),
    }
    source = write(
        pa.table(dict(zip(table.column_names, table.columns, strict=True)) | extras), tmp_path / "in.parquet"
    )
    whole, is_outlier = pq.read_table(source), clean_flags["is_outlier"].to_pylist()

    detect(source, out, split=True)

    assert_same_values(inputs_of(read(out / "flags")), whole)
    assert flagged(read(out / "flags")) == PLANTED
    for rows, wanted in ((read(out / "clean"), False), (inputs_of(read(out / "quarantine")), True)):
        picked = [whole.slice(row, 1) for row in range(N_ROWS) if is_outlier[row] == wanted]
        assert_same_values(rows, pa.concat_tables(picked))


class TestInt96:
    def write(self, table, path, stamps):
        return write(with_column(table, "until", stamps), path, use_deprecated_int96_timestamps=True)

    @pytest.mark.parametrize(
        "nest", [lambda value: value, lambda value: [{"at": value}]], ids=["flat", "nested"]
    )
    def test_the_year_9999(self, nest, table, tmp_path, out):
        stamps = cycled([nest(datetime(9999, 12, 31, 23, 59, 59, 999999)), nest(datetime(1, 1, 1)), None])
        detect(self.write(table, tmp_path / "in.parquet", stamps), out)
        assert read(out / "flags")["until"].to_pylist() == stamps.to_pylist()
        assert flagged(read(out / "flags")) == PLANTED

    def test_nanoseconds(self, table, tmp_path, out):
        stamps = cycled([1_700_000_000_123_456_789], pa.timestamp("ns"))
        detect(self.write(table, tmp_path / "in.parquet", stamps), out)
        assert read(out / "flags")["until"].combine_chunks() == stamps
        assert pq.read_metadata(next((out / "flags").iterdir())).schema.column(4).physical_type == "INT96"

    def test_both_at_once_are_refused(self, table, tmp_path, refused):
        self.write(table, tmp_path / "in" / "far.parquet", cycled([datetime(9999, 12, 31)]))
        self.write(table, tmp_path / "in" / "fine.parquet", cycled([1], pa.timestamp("ns")))
        refused(tmp_path / "in", "'until'", "far.parquet", "fine.parquet")


@pytest.mark.parametrize("keep", [(), ("y",)])
@pytest.mark.parametrize("name", [None, "order"])
def test_a_stored_pandas_index_comes_back_and_is_no_feature(name, keep, table, tmp_path, out, clean_flags):
    frame = table.to_pandas().astype({"count": "Int64", "kind": "category"})
    frame.index = pd.Index(np.argsort(np.argsort(frame["y"].to_numpy())), name=name)
    frame.to_parquet(tmp_path / "in.parquet")
    summary = detect(tmp_path / "in.parquet", out, keep=keep)
    back = pd.read_parquet(out / "flags").drop(columns=list(FLAG_COLUMNS))
    pd.testing.assert_frame_equal(back, frame[list(keep or frame)])
    assert_same_flags(read(out / "flags"), clean_flags)
    assert list(summary["model"]["left_out"].values()) == ["the stored pandas index"]


def test_pandas_reads_the_flags_of_a_frame_with_numbered_columns(table, tmp_path, out):
    table.to_pandas().set_axis(range(4), axis=1).to_parquet(tmp_path / "in.parquet")
    detect(tmp_path / "in.parquet", out, target="3")
    assert np.flatnonzero(pd.read_parquet(out / "flags")["is_outlier"]).tolist() == PLANTED


def test_sparks_copy_of_the_schema_is_dropped_and_other_notes_are_kept(table, tmp_path, out):
    notes = {"org.apache.spark.sql.parquet.row.metadata": "{}", "owner": "sales"}
    detect(write(table.replace_schema_metadata(notes), tmp_path / "in.parquet"), out)
    assert read(out / "flags").schema.metadata == {b"owner": b"sales"}


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("alltypes_tiny_pages", "double_col"),
        ("byte_stream_split.zstd", "f32"),
        ("byte_stream_split_extended.gzip", "float16_plain"),
        ("byte_stream_split_extended.gzip", "decimal_plain"),
        ("delta_encoding_optional_column", "c_birth_year"),
        ("delta_encoding_required_column", "c_birth_year:"),
    ],
)
def test_the_parquet_projects_own_files(name, target, public_data, out):
    source = public_data / "parquet-testing" / f"{name}.parquet"
    detect(source, out, target=target, checks=Checks(on_failure="warn"))
    assert_same_values(inputs_of(read(out / "flags")), pq.read_table(source))


def test_names_in_another_letter_case(source, out, clean_flags):
    summary = detect(source, out, target="Y", features=("SIZE", "Count", "kind"), keep=("KIND",))
    assert_same_flags(read(out / "flags"), clean_flags)
    assert read(out / "flags").column_names == ["kind", *FLAG_COLUMNS]
    assert summary["settings"]["target"] == "y"


def test_earlier_flags_are_kept_and_never_become_features(clean_run, clean_flags, tmp_path):
    source, renamed = clean_run / "flags", []
    for number in (1, 2):
        summary = detect(source, tmp_path / str(number))
        source = tmp_path / str(number) / "flags"
        renamed += ["input_" * number + name for name in FLAG_COLUMNS]
        assert_same_flags(read(source), clean_flags)
        assert read(source).column_names[4:] == [*renamed, *FLAG_COLUMNS]
        assert set(summary["model"]["left_out"]) == {*renamed[: -len(FLAG_COLUMNS)], *FLAG_COLUMNS}


@pytest.mark.parametrize("name", ["is_outlier", "IS_OUTLIER"])
def test_a_users_column_named_like_a_flag_is_kept(name, table, tmp_path, out):
    frame = table.to_pandas().assign(**{name: pd.array([1, 2, None] * 100, "Int8")})
    frame.to_parquet(tmp_path / "in.parquet")
    summary = detect(tmp_path / "in.parquet", out, split=True)
    back = pd.read_parquet(out / "flags")
    assert back[f"input_{name}"].equals(frame[name])
    assert back["is_outlier"].dtype == bool
    assert np.flatnonzero(back["is_outlier"]).tolist() == PLANTED
    assert summary["input"]["renamed"] == {name: f"input_{name}"}
    assert read(out / "clean").column_names == list(frame)
