"""Mend flagged cells where the mend is near certain, and blank the others.

repairs = Repairs.learn(normal_rows, causes, incidents)     # once for the table
table, cells = repairs.apply(batch, cells, first_row)       # for each batch
"""

from outlier_core.findings.repairs.mending import Repairs

__all__ = ["Repairs"]
