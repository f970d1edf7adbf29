"""The benchmark's tables. Each is written as Parquet, with the planted rows in a file beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.exam import cells
from benchmarks.exam.cases import cases
from benchmarks.exam.public import public

ROW_GROUP = 250_000
Piece = tuple[pa.Table, np.ndarray]  # rows with target "y", and which of them are wrong


@dataclass(frozen=True)
class Synthetic:
    """Normal features and noise. A share of the rows is moved up or down by 8 to 12 sigmas."""

    rows: int
    columns: int = 20
    curved: bool = False
    wrong: float = 0.02
    groups: int = 0  # a text column "group", each with a slope and a level of its own
    text: int = 0  # characters in a column of free text
    files: int = 1
    one_row_group: bool = False

    def pieces(self) -> Iterator[Piece]:
        rng = np.random.default_rng(0)
        slopes, by_group = rng.normal(size=min(self.columns, 20)), rng.normal(size=(2, self.groups))
        step = self.rows if self.one_row_group else min(ROW_GROUP, -(-self.rows // self.files))
        for start in range(0, self.rows, step):
            n = min(step, self.rows - start)
            x = rng.standard_normal((self.columns, n))
            wrong = rng.random(n) < self.wrong
            y = slopes @ x[: len(slopes)] + rng.standard_normal(n)
            y += wrong * rng.choice([-1, 1], n) * rng.uniform(8, 12, n)
            if self.curved:
                y += 5 * np.sin(2 * x[0]) + 3 * np.abs(x[1]) + 4 * np.tanh(x[2]) * np.tanh(x[3])
            columns = {f"x{j}": column for j, column in enumerate(x)}
            if self.groups:
                group = rng.integers(self.groups, size=n)
                y += 5 * by_group[0, group] + by_group[1, group] * x[0]
                columns["group"] = np.char.add("g", group.astype(str))
            if self.text:
                letters = rng.integers(ord("a"), ord("z") + 1, (n, self.text), np.uint8)
                columns["note"] = pa.array(letters.view(f"S{self.text}").ravel()).cast(pa.string())
            yield pa.table({**columns, "y": y}), wrong


@dataclass(frozen=True)
class Exam:
    """The first case of one of the accuracy exam's families."""

    family: str
    share: float = 1  # of its rows
    files = 1

    def pieces(self) -> Iterator[Piece]:
        case = next(cases(self.family))
        n = max(100, int(self.share * len(case.y)))
        yield pa.Table.from_pandas(case.X.assign(y=case.y)[:n], preserve_index=False), case.wrong[:n]


@dataclass(frozen=True)
class Untouched:
    """A table with no target and nothing planted: one of the cells exam's, or with `rows` a larger one."""

    name: str
    rows: int = 0
    files = 1

    def pieces(self) -> Iterator[Piece]:
        if not self.rows:
            frame = cells.TABLES[self.name][0]()
        else:
            frame = cells.orders(self.rows) if self.name == "orders" else public(self.name)[: self.rows]
        yield pa.Table.from_pandas(frame, preserve_index=False), np.zeros(len(frame), bool)


Spec = Synthetic | Exam | Untouched


def write_feed(folder: Path, nights: int, rows: int) -> list[str]:
    """A shop's orders, in a folder for each date. Gives the dates."""
    dates = [str(np.datetime64("2026-01-01") + night) for night in range(nights)]
    pool, rng = pa.Table.from_pandas(cells.orders(max(2 * rows, 50_000))), np.random.default_rng(0)
    for night, date in enumerate(dates):
        (folder / date).mkdir(parents=True)
        some = pool.take(rng.choice(pool.num_rows, rng.poisson(rows), replace=False))
        keys = pa.array(np.arange(some.num_rows) + night * pool.num_rows)
        pq.write_table(some.set_column(0, "order_id", keys), folder / date / "orders.parquet")
    return dates


def write(spec: Spec, folder: Path) -> None:
    """Write `folder`/table/*.parquet and `folder`/wrong.npy."""
    (folder / "table").mkdir(parents=True)
    writer, wrong = None, []
    for i, (piece, piece_wrong) in enumerate(spec.pieces()):
        if writer is None or spec.files > 1:
            if writer:
                writer.close()
            writer = pq.ParquetWriter(
                folder / "table" / f"{i:05}.parquet", piece.schema, use_dictionary=False
            )
        writer.write_table(piece, row_group_size=piece.num_rows)
        wrong.append(piece_wrong)
    assert writer
    writer.close()
    np.save(folder / "wrong.npy", np.concatenate(wrong))


def f1(flagged: np.ndarray, folder: Path) -> float | None:
    wrong = np.load(folder / "wrong.npy")
    if not wrong.any() or len(wrong) != len(flagged):
        return None
    return 2 * np.count_nonzero(flagged & wrong) / max(int(flagged.sum() + wrong.sum()), 1)
