"""Measured tables in the docs, which the benchmarks rewrite in place."""

import argparse
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--write", action="store_true", help="also put the results in the docs")
    return arguments


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(page: str, block: str, text: str, write: bool) -> None:
    """Print the text and, if asked, put it between the page's `<!-- block -->` and `<!-- /block -->`."""
    print(text, end="\n\n", flush=True)
    if write:
        path = ROOT / "docs" / f"{page}.md"
        before, _, after = re.split(rf"<!-- /?{block} -->", path.read_text(encoding="utf-8"))
        path.write_text(f"{before}<!-- {block} -->\n{text}\n<!-- /{block} -->{after}", encoding="utf-8")
