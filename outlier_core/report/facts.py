"""`describe()` of a model, in words for a reader who does not know the product."""

from collections.abc import Mapping, Sequence
from typing import Any

from outlier_core.columns import words
from outlier_core.findings.nights import Incident
from outlier_core.sources.names import listed

_METHODS = {
    "auto": "Suspect rows are set aside, and each row is compared with what the normal rows predict",
    "elo": "Kaneko's ensemble learning outlier detection",
    "dbrm-lasso": "Choi, Park and Lee's difference-based screening, with the lasso",
    "dbrm-enet": "Choi, Park and Lee's difference-based screening, with the elastic net",
    "three-sigma": "Three standard deviations from the mean",
    "hampel": "Three scaled median absolute deviations from the median",
    "ocsvm": "A one-class support vector machine",
    "cv-error": "Cross-validated prediction errors",
    "lts": "Least trimmed squares",
    "lad-lasso": "Least absolute deviations, with the lasso",
    "ipod-hard": "A shift for each row, by hard thresholding",
    "ipod-soft": "A shift for each row, by soft thresholding",
}
_LEARNERS = {
    "linear": "a straight-line fit",
    "ridge": "a regression",
    "trees": "decision trees",
    "kernel": "a smooth curve",
    "svr": "a smooth curve (support vector regression)",
    "pls": "a straight-line fit (partial least squares)",
}
_GROUPS = {
    "own model": "with a model of their own",
    "own line": "with slopes of their own",
    "pooled": "judged by the model of the whole table",
}


def facts(about: dict[str, Any]) -> dict[str, str]:
    """Label and text; what the method has no word on is left out."""
    method, learners = about.get("method", "auto"), (about.get("learner") or "").split(" + ")
    groups = [f"{n:,} {_GROUPS.get(kind, kind)}" for kind, n in (about.get("groups") or {}).items() if n]
    derived = about.get("also_judged_without")
    found = {
        "Method": f"{_METHODS[method]} ({method})",
        "Expected values come from": " and ".join(_LEARNERS.get(name, name) for name in learners),
        "Ordinary variation": "; ".join(_variation(about)),
        "Learned from": about.get("rows_fitted") and f"{about['rows_fitted']:,} rows",
        "Groups": "; ".join(groups),
        "Also judged without": derived and f"{listed(derived)}, which may be computed from the target",
    }
    return {label: text[0].upper() + text[1:] for label, text in found.items() if text}


def _variation(about: dict[str, Any]) -> list[str]:
    said = {
        "measured in per cent of the value": about.get("transform") == "log",
        "wider in some rows than in others": about.get("scale") == "local",
        "about the same in every row": about.get("scale") == "constant",
        "a few large misses are usual, and are allowed for": "t(" in (about.get("noise") or ""),
    }
    return [text for text, holds in said.items() if holds]


def other_failures(validation: dict[str, Any], incidents: Sequence[Incident]) -> list[str]:
    """Without those of incidents, which are told once, with their values."""
    told = [incident.safe_message for incident in incidents]
    return [failure for failure in validation["failures"] if not any(each in failure for each in told)]


def notes(summary: dict[str, Any], retyped: Mapping[str, str]) -> list[str]:
    """What a reader should know that is no fault."""
    types = [f"Column {name!r}: {what}." for name, what in retyped.items()]
    return [
        *_unit_notes(summary["model"]),
        *_segment_notes(summary["model"]),
        *summary.get("history", {}).get("notes", []),
        *types,
        *_repair_notes(summary.get("repairs", {})),
        *_review_notes(summary.get("reviews", {})),
    ]


def _review_notes(reviews: dict[str, int]) -> list[str]:
    rows = reviews.get("accepted_rows", 0)
    note = f"Not flagged, since someone accepted them as true: {words.counted(rows, 'row')}."
    return [note] if rows else []


def _repair_notes(repairs: dict[str, int]) -> list[str]:
    blanked = repairs.get("blanked", 0)
    mended = words.counted(sum(repairs.values()) - blanked, "cell")
    return [f"In repaired/: {mended} mended, and {blanked:,} made null."] if repairs else []


def _unit_notes(about: dict[str, Any]) -> list[str]:
    """Rows that a column explains are data, but a round factor may be another unit. No cell values."""
    return [
        f"In {each['rows']:,} rows of one level of {each['column']!r}, "
        f"{each.get('target', about['targets'][0])!r} is "
        f"{_times(each['factor'])} its value in the rest. "
        "They were taken as normal, but may be in another unit."
        for each in about.get("unit_factors", [])
    ]


def _segment_notes(about: dict[str, Any]) -> list[str]:
    return [
        f"{words.counted(each['rows'], 'row')}, told apart by {listed(each['columns'])}, differ from the "
        "rest in the same way. They were taken as normal, and judged among themselves."
        for each in about.get("segments", [])
    ]


def _times(factor: float) -> str:
    return f"{words.number(factor)} times" if factor > 1 else f"1/{words.number(1 / factor)} of"


def roles(
    about: dict[str, Any], columns: Sequence[str], key: Sequence[str]
) -> dict[tuple[str, str], list[str]]:
    """Every column once, under a heading and a reason."""
    found = dict.fromkeys(about["targets"], ("Checked", ""))
    found |= {name: ("Used to judge", "") for name in about["selected_features"] if name not in found}
    found |= {name: ("Key", "") for name in key if name not in found}
    found |= {name: ("Left out", why) for name, why in about["left_out"].items() if name not in found}
    found |= {
        name: ("Left out", "adds nothing to the expected values") for name in columns if name not in found
    }
    grouped: dict[tuple[str, str], list[str]] = {}
    for name, role in found.items():
        grouped.setdefault(role, []).append(name)
    return grouped
