"""What a problem's structure is, and what follows from it."""

from grayfactor.analysis.facade import Analysis, analyze, hyperplane_means
from grayfactor.analysis.graphs import Factor

__all__ = ["Analysis", "Factor", "analyze", "hyperplane_means"]
