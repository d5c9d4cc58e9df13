"""`solve`: check the call, and run the method."""

import math
import os
import secrets
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

from grayfactor.budget import Deadline, require_memory
from grayfactor.errors import InputError
from grayfactor.methods.registry import METHODS
from grayfactor.methods.runners_up import list_runners_up
from grayfactor.problem.builder import Problem
from grayfactor.problem.freeze import tabulate_functions
from grayfactor.problem.numbers import Value
from grayfactor.run.driver import Run
from grayfactor.run.result import Progress, Result
from grayfactor.run.shortlist import Shortlist
from grayfactor.run.signals import ending_on_signals

DEFAULT_SECONDS = 10.0
MOST_WORKERS = 1024
MOST_LISTED = 100_000


def solve(
    problem: Problem,
    method: str = "auto",
    time_limit: float | None = None,
    max_evaluations: int | None = None,
    target: Value | Decimal | None = None,
    seed: int | None = None,
    workers: int | None = None,
    start: Any = None,
    top: int = 1,
    options: Mapping[str, Any] | None = None,
    callback: Callable[[Progress], Any] | None = None,
    min_distance: int = 1,
) -> Result:
    """Search for the best feasible point, and say what was proved about it.

    The run ends when the problem is solved, `target` is reached, a limit is met, `callback` returns
    True, or Ctrl-C or SIGTERM arrives. With neither limit given, it ends after 10 seconds.
    `time_limit` is in wall-clock seconds. `start` is value indices, or a mapping from name to
    label, and the result is never worse. `workers` is all cores by default. The result lists the
    `top` best solutions found, any two of which differ in `min_distance` variables or more.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"solve takes a Problem, such as read() returns, not {problem!r}")
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    chosen = METHODS[method]
    settings = chosen.settings(options or {})
    target = float(target) if isinstance(target, Decimal) else target
    if target is not None and (not isinstance(target, Real) or target != target):
        raise InputError(f"the target is a number, not {target!r}")
    if time_limit is None:
        time_limit = DEFAULT_SECONDS if max_evaluations is None else math.inf
    elif not isinstance(time_limit, Real) or not time_limit > 0:
        raise InputError(f"the time limit is a number of seconds above 0, not {time_limit!r}")
    limit = math.inf if max_evaluations is None else _whole(max_evaluations, "max_evaluations", 1)
    seed = secrets.randbits(32) if seed is None else _whole(seed, "the seed", 0)
    workers = _cores() if workers is None else _whole(workers, "workers", 1, MOST_WORKERS)
    x = None if start is None else problem.variables.point(start)
    top, distance = _whole(top, "top", 1, MOST_LISTED), _whole(min_distance, "min_distance", 1)
    require_memory(32 * top * len(problem.variables), f"listing {top:,} solutions")

    deadline = Deadline(float(time_limit))
    run = Run(
        problem,
        deadline,
        limit,
        target,
        seed,
        x,
        callback,
        Shortlist(top, distance) if top > 1 else None,
    )
    with ending_on_signals(deadline):
        objective = problem.objective
        if chosen.search and not objective.black_boxes:
            # A method that can call the functions on demand keeps time to do so.
            objective = tabulate_functions(objective, deadline, 0.5 if chosen.propose else 1)
        if chosen.search and not objective.black_boxes and not objective.functions:
            run.search(partial(chosen.search, **settings), list_runners_up, objective, workers)
        elif chosen.propose:
            run.evaluate(partial(chosen.propose, **chosen.blind_settings(settings)))
        elif not deadline.passed():
            cause = "a black box" if objective.black_boxes else "a function too wide to tabulate"
            able = ", ".join(name for name, other in METHODS.items() if other.black_box)
            raise InputError(f"method {method!r} cannot take {cause}; choose from {able}")
    return run.result(method)


def _whole(given: Any, what: str, least: int, most: float = math.inf) -> int:
    if not isinstance(given, Real) or given % 1 != 0 or not least <= given <= most:  # type: ignore[operator]
        upper = f" to {most}" if most < math.inf else ""
        raise InputError(f"{what} must be a whole number from {least}{upper}, not {given!r}")
    return int(given)  # type: ignore[call-overload]


def _cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
