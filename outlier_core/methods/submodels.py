"""The learner of Kaneko's own program."""

from outlier_core.papers.submodels import SelfTuningSvr

__all__ = ["SelfTuningSvr"]
