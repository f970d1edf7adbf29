"""The public tables of Kaneko's comparison."""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.pages import parser


def arguments(description: str | None) -> argparse.ArgumentParser:
    with_data = parser(description)
    with_data.add_argument("data", type=Path, help="the folder with kaneko_simulation.csv and logS.parquet")
    return with_data


def kaneko_tables(folder: Path) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    simulation, solubility = (
        pd.read_csv(folder / "kaneko_simulation.csv"),
        pd.read_parquet(folder / "logS.parquet"),
    )
    return {
        "kaneko_simulation.csv": (simulation.drop(columns="y"), simulation["y"]),
        "logS.parquet": (solubility.drop(columns="logS"), solubility["logS"]),
    }
