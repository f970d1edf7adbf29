"""What people have accepted: rows as true, and incidents as the new normal."""

from outlier_core.findings.reviews.log import Review, in_force, read_reviews, save_review
from outlier_core.findings.reviews.rows import ROW_HASH, AcceptedRows, hashed_columns

__all__ = ["ROW_HASH", "AcceptedRows", "Review", "hashed_columns", "in_force", "read_reviews", "save_review"]
