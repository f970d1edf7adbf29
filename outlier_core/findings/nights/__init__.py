"""Each night beside the nights before it, and the incidents that the comparison finds."""

from outlier_core.findings.nights.comparison import Comparison, compare_night
from outlier_core.findings.nights.incident import Incident
from outlier_core.findings.nights.lacking import Lacking
from outlier_core.findings.nights.night import Night, NightPart
from outlier_core.findings.nights.rows import blanked
from outlier_core.findings.nights.series import Series
from outlier_core.findings.nights.tally import FlagTally
from outlier_core.findings.nights.where import Where

__all__ = [
    "Comparison",
    "FlagTally",
    "Incident",
    "Lacking",
    "Night",
    "NightPart",
    "Series",
    "Where",
    "blanked",
    "compare_night",
]
