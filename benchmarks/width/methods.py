"""Each method, on known factors or on a black box, under a limit that is not the clock."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import grayfactor as gf
from benchmarks.width.job import SEED, Job, Trial
from grayfactor import landscapes
from grayfactor.methods.method import Method
from grayfactor.methods.registry import METHODS

WORK, CALLS, POPULATION = 500, 600, 200
_ON_FACTORS = {  # with their usual sizes
    **dict.fromkeys(["auto", "exact", "anneal", "hill-climb", "drils", "hybrid-ga"], 10_000),
    **dict.fromkeys(["gray-p3", "umda", "pbil", "fda", "cfda"], 10_000),
    **dict.fromkeys(["clause-weighting", "mo-hill-climb"], 3_000),
}
_LINEAR_ON_A_BOX = ["auto", "hill-climb", "probe", "umda", "pbil"]


def chain(x: Any) -> float:
    """A cheap black box with interactions: neighbours gain by being equal, or by differing."""
    bits = np.asarray(x)
    return float(np.dot(bits[1:] ^ bits[:-1], np.arange(1, len(bits)) % 5 - 1.5))


def chain_by_name(point: dict[str, int]) -> float:
    return chain(list(point.values()))


def _solving(
    problem: Any, files: Callable[[], list[Any]], method: Method, limit: int, **options: int
) -> Trial:
    def call() -> None:
        gf.solve(problem, method, max_evaluations=limit, seed=SEED, workers=1, options=options)

    settings = [f"--set={key}={value}" for key, value in options.items()]
    flags = [f"--method={method.name}", f"--max-evaluations={limit}", f"--seed={SEED}", *settings]
    return Trial(call, lambda: ["solve", *files(), *flags, "--workers=1"])


def _on_factors(name: str, count: int, folder: Path) -> Trial:
    method = METHODS[name]
    if not method.takes_one_objective:
        problems = landscapes.mnk(2, count, 2, q=64, seed=SEED)
    elif method.name == "clause-weighting":
        problems = [landscapes.max_sat(count, 5 * count, seed=SEED)]
    else:
        problems = [landscapes.nk(count, 2, q=64, adjacent=method.name == "exact", seed=SEED)]

    def files() -> list[Path]:
        suffix = "cnf" if method.name == "clause-weighting" else "cfn"
        paths = [folder / f"{k}.{suffix}" for k in range(len(problems))]
        for problem, path in zip(problems, paths, strict=True):
            gf.write(problem, path)
        return paths

    return _solving(problems, files, method, 10**9 if method.name == "exact" else WORK)


def box(function: Callable[[Any], Any], count: int) -> gf.Problem:
    problem = gf.Problem()
    problem.add_variables(f"x{v}" for v in range(count))
    problem.add_black_box(function)
    return problem


def _on_a_box(name: str, count: int, folder: Path) -> Trial:
    method, path = METHODS[name], folder / "box.toml"
    path.write_text(f"sense = 'min'\n[variables]\nx = {{ count = {count}, values = [0, 1] }}\n")
    options = {"population": POPULATION} if "population" in method.options else {}
    files = [path, f"--function={__name__}:chain_by_name"]
    if method.takes_one_objective:
        return _solving(box(chain, count), lambda: files, method, CALLS, **options)
    ones = gf.Problem()
    ones.add_variables(f"x{v}" for v in range(count))
    ones.add_factors(np.arange(count)[:, None], [0, 1])
    gf.write(ones, folder / "ones.cfn")
    problems = [box(chain, count), ones]
    return _solving(problems, lambda: [folder / "ones.cfn", *files], method, CALLS, **options)


def _jobs(method: Method) -> list[Job]:
    name, jobs = method.name, []
    if name in _ON_FACTORS:
        jobs.append(Job(name, partial(_on_factors, name), 100, _ON_FACTORS[name]))
    if name in _LINEAR_ON_A_BOX:
        jobs.append(Job(f"{name}, black box", partial(_on_a_box, name), 20, 3_000))
    elif not jobs:
        jobs.append(Job(f"{name}, black box", partial(_on_a_box, name), 20, 100, is_linear=False))
    return jobs


JOBS = [job for method in METHODS.values() for job in _jobs(method)]
