"""What the studies share: the public tables, and the blocks of docs/papers.md that they rewrite."""

import argparse
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "papers.md"


def arguments(description: str | None, reads_data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--write", action="store_true", help="also put the results in docs/papers.md")
    if reads_data:
        parser.add_argument("data", type=Path, help="the folder with kaneko_simulation.csv and logS.parquet")
    return parser


def kaneko_tables(folder: Path) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    simulation, solubility = (
        pd.read_csv(folder / "kaneko_simulation.csv"),
        pd.read_parquet(folder / "logS.parquet"),
    )
    return {
        "kaneko_simulation.csv": (simulation.drop(columns="y"), simulation["y"]),
        "logS.parquet": (solubility.drop(columns="logS"), solubility["logS"]),
    }


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(block: str, text: str, write: bool) -> None:
    """Print the text and, if asked, put it between the page's `<!-- block -->` and `<!-- /block -->`."""
    print(text, end="\n\n")
    if write:
        before, _, after = re.split(rf"<!-- /?{block} -->", PAGE.read_text(encoding="utf-8"))
        PAGE.write_text(f"{before}<!-- {block} -->\n{text}\n<!-- /{block} -->{after}", encoding="utf-8")
