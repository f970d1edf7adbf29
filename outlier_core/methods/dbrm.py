"""The steps of Choi, Park and Lee's method, one by one."""

from outlier_core.papers.dbrm import candidates_of, dbrm_intercepts, fit_shifts

__all__ = ["candidates_of", "dbrm_intercepts", "fit_shifts"]
