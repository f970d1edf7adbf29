"""The few short rules that explain most flags.

sample = Sample.merged(Sample.of(batch, cells, first_row, n_rows) for each batch)
found = find_causes(sample)
found.causes[0].message   # "183 of 200 rows where depot is Leeds ...: price is 100 times too high"
found.document()          # causes.json, with cell values
found.digest()            # for the summary, with none
"""

from outlier_core.findings.causes.cause import Cause, Causes
from outlier_core.findings.causes.conditions import Rows
from outlier_core.findings.causes.finding import find_causes
from outlier_core.findings.causes.sample import Sample

__all__ = ["Cause", "Causes", "Rows", "Sample", "find_causes"]
