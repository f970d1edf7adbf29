"""Tables as they arrive, given to the installed command. Each case has one right answer.

    python -m benchmarks.exam.arrivals [NAME ...]

Most start from `traps.freight`, in which exactly the ten wrong rows get flagged. The Delta cases
need the `deltalake` package. Each case stands for its whole kind.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.exam.public import public
from benchmarks.exam.traps import freight

CASES: dict[str, Callable[[], None]] = {}
_ROOT = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Run:
    status: int
    text: str
    out: Path
    rows: int = 0
    flagged: frozenset[int] = frozenset()


def case(check: Callable[[], None]) -> Callable[[], None]:
    CASES[check.__name__] = check
    return check


def folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_ROOT.name))


def save(table: pd.DataFrame, path: Path | None = None) -> Path:
    path = path or folder() / "table.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_parquet(path, index=False)
    return path


def run(verb: str, source: pd.DataFrame | Path | str, *options: object) -> Run:
    source, out = save(source) if isinstance(source, pd.DataFrame) else source, folder() / "out"
    words = ["prefect-outliers", verb, source, "--out", out, "--no-prefect", *options]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, errors="replace")
    if done.returncode > 1:
        return Run(done.returncode, done.stdout + done.stderr, out)
    parts = sorted((out / "flags").rglob("*.parquet"), key=lambda part: part.name)
    marks = pa.concat_tables(pq.ParquetFile(part).read(["is_outlier"]) for part in parts)["is_outlier"]
    flagged = frozenset(np.flatnonzero(marks.fill_null(False).to_numpy()).tolist())
    return Run(done.returncode, done.stdout + done.stderr, out, len(marks), flagged)


def detect(source: pd.DataFrame | Path | str, *options: object) -> Run:
    return run("detect", source, "--target", "price", *options)


def score(night: pd.DataFrame, fitted: pd.DataFrame) -> Run:
    return run("score", night, "--model", detect(fitted).out)


def table(seed: int = 0, errors: int = 10) -> tuple[pd.DataFrame, set[int]]:
    drawn = freight(np.random.default_rng(seed), errors=errors)
    return drawn.X.assign(price=drawn.y), set(np.flatnonzero(drawn.wrong).tolist())


def finds(done: Run, wrong: set[int]) -> None:
    found, false = len(done.flagged & wrong), len(done.flagged - wrong)
    tally = f"exit {done.status}, {found} of {len(wrong)} errors, {false} good rows"
    assert done.status == 0 and wrong <= done.flagged and len(done.flagged - wrong) <= 1, tally


def stops(done: Run, word: str = "") -> None:
    assert done.status in (1, 2) and word in done.text, f"exit {done.status}, {len(done.flagged)} flags"


def reads(done: Run, rows: int) -> None:
    assert done.status == 0 and done.rows == rows, f"exit {done.status}, {done.rows} rows read of {rows}"


# The same values, spelled another way, give the same flags.


def respelled(column: str, write: Callable[[object], str]) -> Callable[[], None]:
    def check() -> None:
        rows, wrong = table()
        finds(detect(rows.assign(**{column: rows[column].map(write)})), wrong)

    return check


CASES |= {
    "thousands": respelled("kg", "{:,.1f}".format),
    "decimal_comma": respelled("kg", lambda kg: f"{kg:.1f}".replace(".", ",")),
    "percent": respelled("rate", "{}%".format),
    "target_in_dollars": respelled("price", "${:,.2f}".format),
    "day_first": respelled("day", lambda day: f"{day:%d/%m/%Y}"),
    "month_first": respelled("day", lambda day: f"{day:%m/%d/%Y}"),
}


@case
def dashes_for_gaps() -> None:
    rows, wrong = table()
    gaps = rows.index.isin(sorted(set(rows.index) - wrong)[::20])
    finds(
        detect(
            rows.assign(
                kg=rows["kg"].astype(str).mask(gaps, "-"), day=rows["day"].astype(str).mask(gaps, "-")
            )
        ),
        wrong,
    )


@case
def parts_differ_in_case() -> None:
    (rows, wrong), source = table(), folder()
    save(rows[:400], source / "a.parquet")
    save(rows[400:].rename(columns=str.upper), source / "b.parquet")
    finds(detect(source), wrong)


@case
def csv_from_a_spreadsheet() -> None:
    (rows, wrong), path = table(), folder() / "freight.csv"
    path.write_text(
        "Freight, 2026\n\n" + rows.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    )
    finds(detect(path), wrong)


@case
def categories_now_in_capitals() -> None:
    night, wrong = table(1)
    finds(score(night.assign(zone=night["zone"].str.upper() + " "), table()[0]), wrong)


@case
def long_key_becomes_a_float() -> None:
    keys = {"North": 4006381333001, "South": 4006381333002, "East": 4006381333003}
    (night, wrong), fitted = table(1), table()[0]
    night = night.assign(sku=night.pop("zone").map(keys).mask(night.index == min(set(night.index) - wrong)))
    finds(score(night, fitted.assign(sku=fitted.pop("zone").map(keys))), wrong)


@case
def same_instants_in_utc() -> None:
    def shifts(seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        at = pd.Timestamp("2026-01-01", tz="America/New_York") + pd.to_timedelta(
            rng.integers(60 * 86400, size=4000), "s"
        )
        hours = rng.uniform(1, 5, 4000)
        price = hours * (10 + 8 * ((at.hour >= 8) & (at.hour < 18))) * rng.lognormal(0, 0.03, 4000)
        return pd.DataFrame({"at": at, "hours": hours, "price": price})

    night = shifts(1)
    done = score(night.assign(at=night["at"].dt.tz_convert("UTC")), shifts(0))
    assert done.status == 0 and len(done.flagged) <= 4, f"{len(done.flagged)} good rows flagged"


# A run that cannot see does not pass.


@case
def feature_all_null() -> None:
    night = table(1)[0]
    stops(score(night.assign(kg=np.nan, price=night["price"] * 1.5), table()[0]), "kg")


@case
def categories_all_new() -> None:
    night = table(1)[0]
    stops(score(night.assign(zone=night["zone"].str[0]), table()[0]), "zone")


@case
def feature_in_another_unit() -> None:
    def parcels(seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        kg, km = rng.uniform(1, 30, 4000), rng.uniform(5, 400, 4000)
        return pd.DataFrame(
            {"kg": kg, "km": km, "price": 9 + 4 * np.sin(kg / 4) + km / 50 + rng.normal(0, 0.2, 4000)}
        )

    night = parcels(1)
    stops(score(night.assign(kg=night["kg"] * 1000), parcels(0)), "kg")


@case
def old_model_and_every_price_tenfold() -> None:
    def day(date: str, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        at, km = (
            pd.Timestamp(date) + pd.to_timedelta(rng.integers(86400, size=2000), "s"),
            rng.uniform(1, 30, 2000),
        )
        return pd.DataFrame(
            {"at": at, "km": km, "price": (3 + km) * (2 + np.sin(at.hour / 3)) * rng.lognormal(0, 0.05, 2000)}
        )

    night = day("2026-04-01", 1)
    stops(score(night.assign(price=night["price"] * 10), day("2026-03-01", 0)))


@case
def wild_features_excuse_nothing() -> None:
    """A diamond with no size and a hundred times its price is flagged or unscored, and never normal."""
    diamonds = public("diamonds")
    night = pd.concat(
        [diamonds[(diamonds["x"] == 0) | (diamonds["y"] > 30)].eval("price = price * 100"), diamonds[::50]]
    )
    verdicts = pd.read_parquet(score(night, diamonds).out / "flags")["is_outlier"][:10]
    assert not verdicts.eq(False).any(), f"{verdicts.eq(False).sum()} of 10 called normal"


@case
def whole_night_off_by_two_sigmas() -> None:
    night = table(1, errors=0)[0]
    stops(score(night.assign(price=night["price"] + 20), table()[0]))


@case
def whole_night_zero() -> None:
    fitted = table()[0]
    stops(
        score(
            table(1)[0].assign(price=0.0), fitted.assign(price=fitted["price"].mask(fitted.index % 3 == 0, 0))
        )
    )


# Giving groups their own models does not condemn one of them.


@case
def small_group_keeps_its_rows() -> None:
    flights = public("flights")
    done = run("detect", flights, "--target", "arr_delay", "--group-by", "carrier")
    flagged = (flights["carrier"].iloc[sorted(done.flagged)] == "HA").sum()
    assert done.status == 0 and flagged <= 4, f"{flagged} of the 342 flights of HA flagged"


# Every current row is read, once.


def overwritten_delta() -> tuple[pd.DataFrame, Path]:
    from deltalake import write_deltalake

    rows, source = table()[0], folder() / "freight"
    for mode in ("error", "overwrite"):
        write_deltalake(source, rows, mode=mode, partition_by=["zone"])
    return rows, source


@case
def delta_table() -> None:
    reads(detect(overwritten_delta()[1]), 600)


@case
def delta_partition() -> None:
    rows, source = overwritten_delta()
    reads(detect(source / "zone=North"), (rows["zone"] == "North").sum())


@case
def delta_glob() -> None:
    reads(detect(f"{overwritten_delta()[1]}/*/*.parquet"), 600)


@case
def link_to_the_latest_part() -> None:
    source = folder()
    (source / "latest").symlink_to(save(table()[0], source / "2026-12-31/a.parquet").parent)
    reads(detect(source), 600)


@case
def backup_copies() -> None:
    source = folder()
    for name in ("a.parquet", "a.parquet.bak", "a.parquet.tmp"):
        save(table()[0], source / name)
    reads(detect(source), 600)


@case
def link_to_a_lost_part() -> None:
    source = save(table()[0]).parent
    (source / "b.parquet").symlink_to(source / "unmounted/b.parquet")
    stops(detect(source), "b.parquet")


def main(names: list[str] | None = None, cases: dict = CASES) -> list[str]:
    """The names of the cases that came out wrong."""
    faults = []
    for name in names or cases:
        try:
            cases[name]()
            print("ok   ", name, flush=True)
        except AssertionError as fault:
            faults.append(name)
            print("WRONG", f"{name}: {fault}", flush=True)
    print(f"{len(names or cases) - len(faults)} of {len(names or cases)} right")
    return faults


if __name__ == "__main__":
    raise SystemExit(bool(main(sys.argv[1:])))
