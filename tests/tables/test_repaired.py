"""causes.json and repaired/, from a folder of parts."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tables.support import read, write

from outlier_core import job
from outlier_core.run.request import build_request


def test_a_files_unit_is_named_as_the_cause_and_undone(tmp_path, out):
    rng = np.random.default_rng(0)
    distance = rng.integers(200, 2500, 4000)
    minutes = (20 + distance / 8 * rng.lognormal(0, 0.03, 4000)).astype(np.int32)
    seen = minutes.copy()
    seen[300:400] *= 60
    seen[[7, 3000]] = 10 * seen[7], 5
    fields = {"distance": pa.int64(), "minutes": pa.int32(), "legs": pa.list_(pa.int64())}
    schema = pa.schema([pa.field(name, kind, nullable=False) for name, kind in fields.items()])
    table = pa.table([distance, seen, [[row] for row in range(4000)]], schema=schema)
    for part in range(40):
        write(table.slice(100 * part, 100), tmp_path / "in" / f"part-{part:02}.parquet")
    options = {"target": "minutes", "learner": "linear", "keep": ["distance"], "repair": True}
    summary = job.run(build_request({"source": tmp_path / "in", "out": out, **options})).summary

    (cause,) = json.loads((out / "causes.json").read_text())["causes"]
    assert (
        cause["message"]
        == "minutes is 60 times too high in 100 of 100 rows where the file is part-03.parquet"
    )
    assert summary["causes"][0]["factor"] == 60 and "part-03" not in json.dumps(summary["causes"])
    assert summary["repairs"] == {"unit": 100, "blanked": 1, "decimal point": 1}
    repaired, cells = pq.read_table(out / "repaired"), read(out / "cells")
    assert repaired.schema.types == schema.types and repaired["legs"].equals(table["legs"])
    assert repaired["minutes"].to_pylist() == [
        None if row == 3000 else each for row, each in enumerate(minutes)
    ]
    assert cells["repaired"].cast(pa.int32()).equals(repaired["minutes"].take(cells["position"]))
    assert "101 cells mended, and 1 made null" in (out / "report.html").read_text()
