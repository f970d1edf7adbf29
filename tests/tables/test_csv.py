"""CSV and TSV are sources like any other."""

import gzip
import pickle
from datetime import date

import pyarrow as pa
import pytest
from tables.support import assert_same_flags, detect, inputs_of, read, rows_of, thirds

from outlier_core.errors import InputError, MissingDataError
from outlier_core.sources import delimited
from outlier_core.sources.listing import Pattern
from outlier_core.sources.source import open_source


def as_csv(table, **options):
    return table.to_pandas().to_csv(index=False, **options)


FORMS = {
    "it's [1].csv": as_csv,
    "tabs.TSV": lambda table: as_csv(table, sep="\t"),
    "windows.txt": lambda table: "\N{BYTE ORDER MARK}" + as_csv(table, lineterminator="\r\n", quoting=1),
    "spreadsheet.csv": lambda table: "Sales, 2026\n\n" + as_csv(table, sep=";", decimal=","),
    "padded title.csv": lambda table: "Sales,,,\n,,,\n" + as_csv(table) + ",,,\n  \n",
    "joined.csv": lambda table: "".join(map(as_csv, thirds(table))),
    "packed.csv.gz": as_csv,
}


@pytest.mark.parametrize("name", FORMS)
def test_the_flags_are_those_of_parquet(name, table, tmp_path, out, clean_flags):
    content = FORMS[name](table).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    detect(tmp_path / name, out)
    assert_same_flags(read(out / "flags"), clean_flags)


def test_a_folder_of_parts_and_a_worker_that_is_sent_one(table, tmp_path, out):
    (tmp_path / "in").mkdir()
    for number, part in enumerate(thirds(table)):
        (tmp_path / "in" / f"{number}.csv").write_text(as_csv(part))
    (tmp_path / "in" / "README.txt").write_text("Sales")
    assert detect(tmp_path / "in", out)["input"]["skipped"] == ["README.txt"]
    assert inputs_of(read(out / "flags")) == table
    (piece,) = pickle.loads(pickle.dumps(open_source(Pattern.parse(str(tmp_path / "in"))).pieces))
    assert next(piece.batches(table.column_names)).table == table


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "2"], [1, 2]),
        (["1", "2.5"], [1.0, 2.5]),
        (["", "TRUE"], [None, True]),
        (["2027-01-31", ""], [date(2027, 1, 31), None]),
        *(
            (cells, cells)
            for cells in (["7", "007"], ["1", "9" * 25], ["987", "1.200"], ["1.50", "-"], ["01/02/2027"] * 2)
        ),
    ],
)
def test_a_column_gets_a_type_only_if_its_last_rows_fit_too(cells, values, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_GROUP_ROWS", 1)
    (tmp_path / "a.csv").write_text("n,x\n" + f"0,{cells[0]}\n" * 5000 + f"0,{cells[1]}\n")
    assert rows_of(tmp_path / "a.csv")["x"][-2:] == pa.chunked_array([values])


@pytest.mark.parametrize(
    ("content", "error", "words"),
    [
        (b"a,b\n", MissingDataError, "no rows"),
        (b"", MissingDataError, "no rows"),
        (b"a,b\nsecret,caf\xe9\n", InputError, "not UTF-8"),
        (b"a,b\n" + b"1,2\n" * 30_000 + b"secret,2,3\n", InputError, "line 30002"),
        (b"a,b\n" + b"1,2\n" * 30 + b"secret,2,3\n" + b"1,2\n" * 30, InputError, "more cells in row 32"),
        (b"a,b\n" + b"1,2\n" * 30 + b"secret,2,3\n" * 90, InputError, "more cells in row 32"),
        (b'a,b\n1,2\n3,"secret\n5,6\n', InputError, "quote"),
        (b"secret,2.5\nx,3.5\n", InputError, "no header"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_is_named_without_its_cells(content, error, words, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(error, match=rf"a\.csv.*{words}") as caught:
        rows_of(tmp_path / "a.csv")
    assert "secret" not in str(caught.value)
