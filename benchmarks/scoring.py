"""The arithmetic of the comparison. `None` is a value never found, or a time that never came."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from statistics import geometric_mean, median_high
from typing import TypeVar

from grayfactor.problem.numbers import Sense, Value, sign_of

Trace = Sequence[tuple[float, Value]]  # seconds, and the better value found then
Outcome = TypeVar("Outcome")

TOO_QUICK = 0.1  # seconds; a peer that needs less gives no ratio
LARGEST_RATIO = 100.0
RATIO_OF_A_MISS = 0.1

_ROUNDING = 1e-9  # between two floating-point sums of equally good points
_REFERENCE_TOLERANCE = 1e-6


def loss(value: Value | None, sense: Sense) -> Value:
    return math.inf if value is None else sign_of(sense) * value


def loosened(target: Value, sense: Sense) -> Value:
    """The worst value that still counts as `target`."""
    if isinstance(target, int):
        return target
    return target + sign_of(sense) * _ROUNDING * abs(target)


def reaches(value: Value | None, target: Value | None, sense: Sense) -> bool:
    """Any feasible value reaches a target of `None`."""
    if value is None or target is None:
        return value is not None
    return loss(value, sense) <= loss(loosened(target, sense), sense)


def reference_range(printed: str, sense: Sense) -> tuple[Value, Value]:
    """The best and the worst value that match a reference."""
    number = Decimal(printed)
    exponent = int(number.as_tuple().exponent)
    if exponent >= 0:
        return int(number), int(number)
    slack = sign_of(sense) * max(10.0**exponent / 2, _REFERENCE_TOLERANCE * abs(float(number)))
    return float(number) - slack, float(number) + slack


def value_at(trace: Trace, seconds: float = math.inf) -> Value | None:
    return next((value for when, value in reversed(trace) if when <= seconds), None)


def time_to(trace: Trace, target: Value | None, sense: Sense) -> float | None:
    return next((when for when, value in trace if reaches(value, target, sense)), None)


def median_value(values: Iterable[Value | None], sense: Sense) -> Value | None:
    """Of an even number, the worse of the middle two."""
    middle = median_high(loss(value, sense) for value in values)
    return None if middle == math.inf else sign_of(sense) * middle


def median_time(times: Iterable[float | None]) -> float | None:
    return median_value(times, "min")


def median_time_to(traces: Iterable[Trace], target: Value | None, sense: Sense) -> float | None:
    return median_time(time_to(trace, target, sense) for trace in traces)


def until_settled(
    run: Callable[[int], Outcome], seeds: int, verdict: Callable[[Outcome], Hashable]
) -> list[Outcome]:
    """Run seeds from 1, until most of `seeds` share a verdict: the rest cannot move a median."""
    outcomes: list[Outcome] = []
    for seed in range(1, seeds + 1):
        outcomes.append(run(seed))
        if 2 * max(Counter(map(verdict, outcomes)).values()) > seeds:
            break
    return outcomes


def speed_up(peer_seconds: float | None, our_seconds: float | None) -> float | None:
    """Uncapped, and `None` where the peer is too quick to time or found nothing."""
    if peer_seconds is None:
        return None
    if our_seconds is None:
        return RATIO_OF_A_MISS
    return None if peer_seconds < TOO_QUICK else peer_seconds / our_seconds


def mean_speed_up(ratios: Iterable[float | None]) -> float | None:
    capped = [min(ratio, LARGEST_RATIO) for ratio in ratios if ratio is not None]
    return geometric_mean(capped) if capped else None
