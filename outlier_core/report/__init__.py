"""The evidence of a run, and report.html.

evidence = merge(gather(table, flags, cells, first_row, model, n_rows=...) for each batch).concluded(model)
evidence.digest(cutoff)               # no cell values: goes into the summary
worst_rows(evidence, model)           # with cell values: for the terminal
render(evidence, model, ...)          # report.html
score_plot(digest["histogram"])       # a data-URI PNG with no cell values, for Prefect's artifacts
"""

from outlier_core.report.charts import score_plot, warm_up
from outlier_core.report.evidence import Evidence, gather, merge
from outlier_core.report.page import render
from outlier_core.report.worst import WorstRow, worst_rows

__all__ = ["Evidence", "WorstRow", "gather", "merge", "render", "score_plot", "warm_up", "worst_rows"]
