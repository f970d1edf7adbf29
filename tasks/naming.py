"""What a run is called in Prefect, and where its evidence is. No cell values pass through here."""

import hashlib
import re
from urllib.parse import quote

from outlier_core.job import Notes
from outlier_core.run.dates import DATE, PLACEHOLDER
from outlier_core.run.outputs.replacing import named_targets
from prefect_outliers.tasks.wording import slug

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_LONGEST_SLUG = 40


def table_of(summary: Notes) -> str:
    """The source with {date} for its date, and so the same on every night."""
    return _DAY.sub(DATE, summary.get("feed") or summary["source"])


def targets_of(summary: Notes) -> list[str]:
    """The columns that were asked for, which are none when every column is checked."""
    return sorted(named_targets(summary) or [])


def table_name(source: str) -> str:
    """The last step of the path that is the same on every night, such as "sales"."""
    steps = [step for step in PLACEHOLDER.sub(DATE, source).split("/") if step]
    return next((step for step in reversed(steps) if not re.search(r"[{*]", step)), steps[-1])


def title(summary: Notes) -> str:
    """Such as "price in sales"."""
    name, targets = table_name(table_of(summary)), ", ".join(targets_of(summary))
    return f"{targets} in {name}" if targets else name


def key(summary: Notes) -> str:
    """One for each table and its targets. The digest tells apart what a slug cannot spell."""
    digest = hashlib.sha256(ascii((table_of(summary), targets_of(summary))).encode()).hexdigest()[:8]
    return slug(f"{slug(title(summary))[:_LONGEST_SLUG]} {digest}")


def report_link(out: str, base_url: str) -> str:
    """`base_url` serves `out` itself or, if only `out` is dated, the folder above the date."""
    if not base_url:
        return ""
    address, days = base_url.rstrip("/"), list(_DAY.finditer(out))
    if days and DATE in address:
        address = address.replace(DATE, days[-1][0])
    elif days:
        address += "/" + quote(out[out.rfind("/", 0, days[-1].start()) + 1 :], errors="surrogateescape")
    return f"{address}/report.html"
