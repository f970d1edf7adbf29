"""Which groups have more than their share of outliers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from outlier_core.columns import words

GROUPS_SHOWN = 10


class Rate(NamedTuple):
    label: str
    scored: int
    outliers: int
    high: bool = False  # above the table's rate by more than chance explains

    @property
    def rate(self) -> float:
        return self.outliers / self.scored


class Breakdown(NamedTuple):
    shown: list[Rate]  # highest rate first
    others: Rate | None  # the remaining groups together


def breakdown(counts: pa.Table) -> Breakdown:
    """Of many groups, show those most surely high: one outlier in a group of two says little."""
    keys = counts.column_names[:-2]
    counts = counts.filter(counts["scored"].to_numpy() > 0).sort_by([(key, "ascending") for key in keys])
    n, k = counts["scored"].to_numpy(), counts["outliers"].to_numpy()
    # Chernoff: P(so many outliers at the table's rate) <= exp(-surprise), where surprise = n KL(k/n, rate).
    rate = k.sum() / n.sum()
    with np.errstate(all="ignore"):
        terms = [k * np.log(k / (n * rate)), (n - k) * np.log((n - k) / (n * (1 - rate)))]
    surprise = np.nansum(terms, axis=0) * np.sign(k - n * rate)
    order = np.argsort(-surprise, kind="stable")
    most = GROUPS_SHOWN + (len(order) == GROUPS_SHOWN + 1)
    top, rest = order[:most], order[most:]
    labels = zip(*(words.cells(counts[key].take(top)) for key in keys), strict=True)
    high = surprise > np.log(len(n) / 0.05)
    shown = [
        Rate(" / ".join(label), int(n[i]), int(k[i]), bool(high[i]))
        for label, i in zip(labels, top, strict=True)
    ]
    others = Rate(f"{len(rest):,} others", int(n[rest].sum()), int(k[rest].sum())) if len(rest) else None
    return Breakdown(sorted(shown, key=lambda group: -group.rate), others)
