"""The analyses, the operators and the adapters to other libraries."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import grayfactor as gf
from benchmarks.width.job import SEED, Job, Trial, seconds_of_command
from benchmarks.width.methods import CALLS, WORK, box, chain
from grayfactor import edas, landscapes
from grayfactor.analysis import Cooccurrence, evolvability
from grayfactor.analysis.summary import summary_of

_TRIALS = 50


def _ring(count: int) -> gf.Problem:
    return landscapes.nk(count, 2, q=64, adjacent=True, seed=SEED)


def _written(problem: gf.Problem, folder: Path) -> Path:
    gf.write(problem, folder / "problem.cfn")
    return folder / "problem.cfn"


def _windows(analysis: Any) -> list[list[Any]]:
    names = analysis.variables.names
    return [names[at : at + 3] for at in range(len(names) - 2)]


_QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "graphs": lambda a: (a.interaction_graph(), a.factor_graph()),
    "components, hubs": lambda a: (a.components, a.hubs),
    "treewidth": lambda a: a.treewidth,
    "junction_tree": lambda a: a.junction_tree.factorization(),
    "triangulate": lambda a: a.triangulate(a.variables.names),
    "check_factorization": lambda a: a.check_factorization(_windows(a)),
    "acyclic": lambda a: a.acyclic(),
    "hyperplane_means": lambda a: a.hyperplane_means(a.variables.names[:3]),
    "deceptive": lambda a: a.deceptive(_windows(a), np.zeros(len(a.variables), int)),
    "walsh": lambda a: a.walsh(),
    "interactions": lambda a: a.interactions[0],
    "symmetries": lambda a: a.symmetries,
    "boltzmann": lambda a: (a.boltzmann(50).marginals, a.boltzmann(50).sample(10, seed=SEED)),
}


def _asking(name: str, count: int, folder: Path) -> Trial:
    problem = _ring(count)
    return Trial(lambda: _QUESTIONS[name](gf.analyze(problem)))


def _summarizing(count: int, folder: Path) -> Trial:
    problem = landscapes.nk(count, 2, q=64, seed=SEED)
    return Trial(
        lambda: summary_of(gf.analyze(problem)), lambda: ["analyze", _written(problem, folder)]
    )


def _reporting(count: int, folder: Path) -> Trial:
    from grayfactor import report

    problem, page = _ring(count), folder / "page.html"
    return Trial(
        lambda: report.write_page(page, gf.analyze(problem)),
        lambda: ["analyze", _written(problem, folder), "--report", page],
    )


def _evaluating(count: int, folder: Path) -> Trial:
    problem, result = _ring(count), folder / "result.json"
    assignment = dict.fromkeys(problem.variables.names, 1)

    def command() -> list[Any]:
        path = _written(problem, folder)
        seconds_of_command("solve", path, "--time-limit=0.001", "--output", result)
        return ["evaluate", path, result]

    return Trial(lambda: problem.evaluate(assignment), command)


def _modelling(count: int, folder: Path) -> Trial:
    def call() -> Any:
        problem = gf.Problem()
        for v in range(count):
            problem.add_variable(f"v{v}", ["low", "mid", "high"])
        for v in range(1, count):
            problem.add_factor([f"v{v - 1}", f"v{v}"], [[v, 1, 2], [3, 0, 1], [2, 2, 0]])
        return problem.objective

    return Trial(call)


def _operating(count: int, folder: Path) -> Trial:
    problem = landscapes.nk(count, 2, q=64, seed=SEED)

    def call() -> Any:
        operators = gf.Operators(problem, seed=SEED)
        a, b = (operators.climb(operators.hyperplane_point(), radius=2) for _ in range(2))
        return operators.px(a, b), operators.apx(a, b), operators.dpx(a, b, width=5)

    return Trial(call)


def _cooccurring(count: int, folder: Path) -> Trial:
    problems = landscapes.mnk(2, count, 2, q=64, adjacent=True, seed=SEED)
    return Trial(lambda: (Cooccurrence(problems).edge_objectives, Cooccurrence(problems).treewidth))


def _inspecting(count: int, folder: Path) -> Trial:
    problem, options = _ring(count), {"record": True, "population": 100}
    result = gf.solve(problem, "fda", None, 4 * WORK, seed=SEED, workers=1, options=options)

    def call() -> None:
        inspection = edas.inspect(result)
        inspection.links(), inspection.log_probability(result.x)
        inspection.save(folder / "model.npz")
        evolvability(problem, [result.x], result, offspring=20, seed=SEED)

    return Trial(call)


def _asking_and_telling(count: int, folder: Path) -> Trial:
    problem = box(chain, count)

    def call() -> None:
        optimizer = gf.Optimizer(problem, max_evaluations=CALLS, seed=SEED)
        while not optimizer.done:
            points = optimizer.ask(8)
            optimizer.tell(points, [chain(x) for x in points])

    return Trial(call)


def _graph(count: int) -> Any:
    import networkx

    return networkx.gnm_random_graph(count, 4 * count, seed=SEED)


def _dimod(count: int, folder: Path) -> Trial:
    import dimod

    from grayfactor.interop.dimod import Sampler

    model = dimod.generators.ran_r(5, _graph(count), seed=SEED)
    return Trial(lambda: Sampler().sample(model, num_reads=2, num_sweeps=100, seed=SEED))


def _polynomial(count: int, folder: Path) -> Trial:
    from grayfactor.interop.dimod import Sampler

    triples = np.random.default_rng(SEED).integers(count, size=(2 * count, 3)).tolist()
    terms = {tuple(triple): k % 5 - 2.5 for k, triple in enumerate(triples)}
    return Trial(lambda: Sampler().sample_hubo(terms, num_sweeps=100, seed=SEED))


def _discrete(count: int, folder: Path) -> Trial:
    import dimod

    from grayfactor.interop.dimod import Sampler

    model = dimod.DiscreteQuadraticModel()
    for v in range(count):
        model.add_variable(3, v)
    for u, v in _graph(count).edges:
        model.set_quadratic(u, v, {(case, case): 1 for case in range(3)})
    return Trial(lambda: Sampler().sample_dqm(model, num_sweeps=100, seed=SEED))


def _networkx(count: int, folder: Path) -> Trial:
    from grayfactor.interop.networkx import max_cut

    return Trial(partial(max_cut, _graph(count), max_evaluations=WORK, seed=SEED, workers=1))


def _scipy(count: int, folder: Path) -> Trial:
    import networkx

    from grayfactor.interop.scipy import maxcut_problem

    matrix = networkx.to_scipy_sparse_array(_graph(count))
    return Trial(lambda: (maxcut_problem(matrix).objective, gf.Problem.from_qubo(matrix).objective))


def _pgmpy(count: int, folder: Path) -> Trial:
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.models import DiscreteMarkovNetwork

    from grayfactor.interop.pgmpy import most_probable

    edges, rng = [(f"v{v // 2}", f"v{v}") for v in range(1, count)], np.random.default_rng(SEED)
    model = DiscreteMarkovNetwork(edges)
    model.factors += [DiscreteFactor(edge, [3, 3], rng.random(9)) for edge in edges]
    return Trial(lambda: most_probable(model, {"v0": 1}))


def _optuna(count: int, folder: Path) -> Trial:
    import optuna

    from grayfactor.interop.optuna import Sampler

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {f"x{v}": [0, 1] for v in range(count)}

    def objective(trial: Any) -> float:
        return chain([trial.suggest_categorical(name, space[name]) for name in space])

    return Trial(
        lambda: optuna.create_study(sampler=Sampler(space, seed=SEED)).optimize(objective, _TRIALS)
    )


def _ioh(count: int, folder: Path) -> Trial:
    import ioh

    from grayfactor.interop.ioh import Algorithm

    algorithm = Algorithm(max_evaluations=CALLS, seed=SEED)
    return Trial(lambda: algorithm(ioh.get_problem("IsingRing", 2, count, ioh.ProblemClass.PBO)))


ANALYSES = [
    Job("analyze", _summarizing, 100, 5_000),
    Job("report", _reporting, 100, 5_000),
    *(Job(name, partial(_asking, name), 100, 5_000) for name in _QUESTIONS),
    Job("Cooccurrence", _cooccurring, 100, 5_000),
    Job("inspect, evolvability", _inspecting, 100, 2_000),
    Job("evaluate", _evaluating, 100, 5_000),
    Job("add_factor", _modelling, 100, 5_000),
    Job("Operators", _operating, 100, 5_000),
]
ADAPTERS = [
    Job("ask and tell", _asking_and_telling, 20, 3_000),
    Job("dimod, quadratic", _dimod, 100, 5_000),
    Job("dimod, polynomial", _polynomial, 100, 5_000),
    Job("dimod, discrete", _discrete, 100, 2_000),
    Job("networkx", _networkx, 100, 5_000),
    Job("scipy", _scipy, 100, 5_000),
    Job("pgmpy", _pgmpy, 100, 1_000),
    Job("optuna", _optuna, 10, 30),
    Job("ioh", _ioh, 20, 3_000),
]
