"""Pairs of variables with a strength each: how they are made, added up and compared."""

from collections.abc import Sequence

import numpy as np

from grayfactor.budget import Budget
from grayfactor.errors import InputError
from grayfactor.models.counting import information_among
from grayfactor.models.model import Links, Structured
from grayfactor.problem.ragged import Ragged, starts_of
from grayfactor.structure.graph import edge_codes

_FAINT = 1e-9
_SHIFT = 32
_LEVELS = 256  # of strength, among which a split is sought


def codes_of(pairs: np.ndarray) -> np.ndarray:
    """One number for each pair, whichever way round it is."""
    return pairs.min(axis=1).astype(np.int64) << _SHIFT | pairs.max(axis=1).astype(np.int64)


def links_of(model: Structured, count: int) -> Links:
    """Its structure, checked and put in order, since the model may be a user's."""
    pairs, strengths = map(np.asarray, model.structure())
    if not strengths.size:
        return added([])
    is_sound = pairs.shape == (*strengths.shape, 2) and pairs.ndim == 2 and pairs.dtype.kind in "iu"
    if not (is_sound and pairs.min() >= 0 and pairs.max() < count and np.diff(pairs).all()):
        raise InputError("a model's structure must be pairs of positions, with a strength for each")
    return added([Links(pairs, strengths)])


def pairs_within(scopes: Ragged) -> np.ndarray:
    """Every two variables that share a scope, once and in rising order."""
    pairs = _pairs_of(edge_codes(scopes, 1 << _SHIFT))
    return pairs[pairs[:, 0] < pairs[:, 1]]


def links_within(scopes: Ragged, points: np.ndarray, sizes: np.ndarray) -> Links:
    """The same pairs, each as strong as its mutual information in these points."""
    pairs = pairs_within(scopes)
    later = Ragged(starts_of(np.bincount(pairs[:, 0], minlength=len(sizes))), pairs[:, 1].copy())
    return Links(pairs, np.maximum(information_among(points, sizes, later, Budget()), _FAINT))


def outstanding(strengths: np.ndarray) -> Links:
    """From a matrix that couples every pair, most of them a little: the stronger part of the split
    in two that leaves the least variance within its parts."""
    upper = np.triu(strengths, 1)
    values = upper[upper > 0]
    levels = (values / values.max(initial=0) * (_LEVELS - 1)).astype(np.int64)
    counts = np.bincount(levels, minlength=_LEVELS)
    below, totals = np.cumsum(counts), np.cumsum(counts * np.arange(_LEVELS), dtype=float)
    between = (totals - below * totals[-1] / max(1, len(values))) ** 2
    between /= np.maximum(1, below * (len(values) - below))
    pairs = np.argwhere(upper >= values[levels > between.argmax()].min(initial=np.inf))
    return Links(pairs, upper[tuple(pairs.T)].astype(np.float64))


def added(parts: Sequence[Links]) -> Links:
    """Each pair once, with the sum of its strengths."""
    codes = np.concatenate([np.zeros(0, np.int64), *(codes_of(part.pairs) for part in parts)])
    strengths = np.concatenate([np.zeros(0), *(part.strengths for part in parts)])
    codes, places = np.unique(codes, return_inverse=True)
    return Links(_pairs_of(codes), np.maximum(np.bincount(places, strengths), _FAINT))


def averaged(models: Sequence[Links]) -> Links:
    """The mean strengths, those of each model taken as shares of its strongest."""
    scales = [len(models) * links.strengths.max(initial=_FAINT) for links in models]
    return added([Links(p, s / scale) for (p, s), scale in zip(models, scales, strict=True)])


def strongest(links: Links, count: int | None = None) -> Links:
    """So many at most, the strongest first."""
    strengths, rows = links.strengths, np.arange(len(links.strengths))
    if count and count < len(rows):
        rows = rows[strengths >= np.partition(strengths, -count)[-count]]
    order = rows[np.argsort(-strengths[rows], kind="stable")[:count]]
    return Links(links.pairs[order], links.strengths[order])


def cosine(first: Links, second: Links) -> float:
    """1 for the same strengths in any unit, and 0 for no pair in common."""
    _, here, there = np.intersect1d(codes_of(first.pairs), codes_of(second.pairs), True, True)
    if not len(here):
        return 0.0
    lengths = np.linalg.norm(first.strengths) * np.linalg.norm(second.strengths)
    return min(1.0, float(first.strengths[here] @ second.strengths[there] / lengths))


def _pairs_of(codes: np.ndarray) -> np.ndarray:
    return np.column_stack(np.divmod(codes, 1 << _SHIFT)).astype(np.int32)
