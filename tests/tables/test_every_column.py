"""A run with no target, or with several."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables.support import read, write

from outlier_core import check_table, job
from outlier_core.errors import InputError
from outlier_core.models import pipeline
from outlier_core.run.request import build_request
from outlier_core.sources import pieces

WRONG = {(700, "total"), (1500, "city"), (2999, "quantity")}


def orders(seed=0, n_rows=3000, wrong=WRONG):
    rng = np.random.default_rng(seed)
    store, product = rng.integers(0, 8, n_rows), rng.integers(0, 12, n_rows)
    quantity, unit = rng.integers(1, 9, n_rows), (5 + 2.5 * product) * rng.normal(1, 0.02, n_rows)
    columns = {
        "id": np.char.add("o", np.arange(n_rows).astype(str)),
        "store": np.char.add("store ", store.astype(str)),
        "city": np.array(["Norwich", "Bristol", "Cardiff", "Glasgow"], object)[store % 4],
        "product": np.char.add("product ", product.astype(str)),
        "quantity": quantity,
        "unit": unit.round(2),
        "total": (quantity * unit.round(2)).round(2),
        "notes": [[row] for row in range(n_rows)],
    }
    for row, name in wrong:
        was = columns[name][row]
        columns[name][row] = was + was[-1] if name == "city" else 100 * was
    return pa.table(columns)


def run(source, out, **options):
    progress = options.pop("progress", None)
    return job.run(build_request({"source": source, "out": out, **options}), progress=progress).summary


def found(out):
    cells = read(out / "cells").to_pydict()
    return set(zip(cells["position"], cells["column"], strict=True))


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    folder, steps = tmp_path_factory.mktemp("orders"), set()
    source = write(orders(), folder / "in.parquet")
    summary = run(source, folder / "out", key="ID", split=True, progress=lambda step, *_: steps.add(step))
    return folder / "out", summary, steps


def test_each_wrong_cell_is_named_by_its_key_and_column(checked):
    out, summary, steps = checked
    cells, flags = read(out / "cells"), read(out / "flags")

    assert found(out) == WRONG
    assert cells["id"].to_pylist() == [f"o{row}" for row, _ in sorted(WRONG)]
    assert "file" not in cells.column_names
    assert flags["outlier_column"].drop_null().to_pylist() == [name for _, name in sorted(WRONG)]
    assert read(out / "clean").num_rows == 3000 - len(WRONG)
    assert summary["columns"] == {name: 1 for _, name in WRONG}
    assert summary["model"]["left_out"] == {"id": "the key", "notes": "nested or binary"}
    assert "screen_candidates: total" in steps


def test_a_table_larger_than_the_sample_streams_to_the_flags_of_check_table(tmp_path, out, monkeypatch):
    monkeypatch.setattr(pipeline, "_SAMPLE_CELLS", 1)
    monkeypatch.setattr(pieces, "PIECE_ROWS", 1000)
    monkeypatch.setattr(pieces, "BATCH_ROWS", 300)
    table = orders()
    for day in range(3):
        write(table.slice(1000 * day, 1000), tmp_path / f"in/{day}.parquet", row_group_size=400)

    assert run(tmp_path / "in", out, key=["id"])["model"]["rows_fitted"] < table.num_rows

    in_memory = check_table(table, key="id").flags
    np.testing.assert_allclose(read(out / "flags")["outlier_score"], in_memory["outlier_score"], 1e-6)
    assert found(out) >= WRONG
    assert read(out / "cells")["file"].to_pylist() == [
        f"{row // 1000}.parquet" for row, _ in sorted(found(out))
    ]


def test_score_finds_the_cells_of_new_rows_however_their_columns_are_spelled(checked, tmp_path, out):
    wrong = {(5, "total"), (6, "city")}
    table = orders(1, 500, wrong)
    source = write(
        table.rename_columns([name.upper() for name in table.column_names]), tmp_path / "in.parquet"
    )

    assert run(source, out, model=checked[0], key="id")["verdict"] == "passed"
    assert found(out) == wrong
    assert read(out / "cells")["ID"].to_pylist() == ["o5", "o6"]


@pytest.mark.parametrize("target", [["total", "city"], "total,city"])
def test_only_the_named_targets_are_flagged(target, tmp_path, out):
    summary = run(write(orders(), tmp_path / "in.parquet"), out, target=target)

    assert found(out) == {(700, "total"), (1500, "city")}
    assert summary["settings"]["target"] == ["total", "city"]


def test_cells_can_be_read_when_none_is_wrong_and_flags_can_be_checked_again(checked, tmp_path, out):
    run(write(orders(wrong=()), tmp_path / "in.parquet"), out, model=checked[0])
    assert pq.read_table(out / "cells").num_rows == 0

    again = run(out / "flags", tmp_path / "again")
    assert again["input"]["renamed"]["outlier_column"] == "input_outlier_column"


def test_a_target_cannot_go_with_a_model(checked, source, out):
    with pytest.raises(InputError, match="not both"):
        run(source, out, model=checked[0], target="y")


def test_a_table_with_nothing_to_check_says_why(tmp_path, out):
    source = write(orders().select(["id", "notes"]), tmp_path / "in.parquet")
    with pytest.raises(InputError, match=r"No column can be checked: .*the key.*nested"):
        run(source, out, key="id")
