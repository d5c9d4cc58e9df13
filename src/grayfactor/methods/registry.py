"""Every named method. The contract suite runs over whatever is listed here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from grayfactor.errors import InputError
from grayfactor.methods import eda, graybox
from grayfactor.methods.auto import auto
from grayfactor.methods.climb import climb_blindly
from grayfactor.methods.options import Option, Setting, climbing, evolving
from grayfactor.methods.presets import anneal, clause_weighting, exact
from grayfactor.run.evaluator import Proposals
from grayfactor.run.search import Search


@dataclass(frozen=True)
class Method:
    """`search` reads known factors, and `propose` needs only values. Both take the options."""

    name: str
    summary: str
    search: Callable[..., None] | None = None
    propose: Callable[..., Proposals] | None = None
    options: Mapping[str, Option] = field(default_factory=dict)

    @property
    def black_box(self) -> bool:
        return self.propose is not None

    def settings(self, given: Mapping[str, Any]) -> dict[str, Setting]:
        """The options, with those given checked and converted."""
        settings = {key: option.default for key, option in self.options.items()}
        for key, value in given.items():
            if key not in settings:
                known = f"it has {', '.join(settings)}" if settings else "it has none"
                raise InputError(f"method {self.name!r} has no option {key!r}; {known}")
            settings[key] = self.options[key].checked(key, value)
        return settings

    def blind_settings(self, settings: Mapping[str, Setting]) -> dict[str, Setting]:
        """Those that `propose` takes."""
        for key, option in self.options.items():
            if option.needs_factors and settings[key] != option.default:
                raise InputError(f"option {key!r} needs every factor to be known as a table")
        return {key: settings[key] for key in settings if not self.options[key].needs_factors}


def _on_each_worker(job: Callable[..., None]) -> Callable[..., None]:
    def search(search: Search, **settings: Setting) -> None:
        search.in_parallel(partial(job, **settings))

    return search


def _eda(name: str, summary: str, propose: Callable[..., Proposals], **own: Option) -> Method:
    search = _on_each_worker(partial(graybox.on_factors, propose))
    return Method(name, summary, search, propose, own | evolving())


METHODS = {
    method.name: method
    for method in (
        Method(
            "auto",
            "Reduce, then share the time among whichever of the other methods' steps are paying.",
            search=auto,
            propose=climb_blindly,
        ),
        Method("exact", "Reductions and bucket elimination, if they fit in memory.", search=exact),
        Method(
            "anneal",
            "Simulated annealing of 16 replicas at once, in runs of growing length.",
            search=anneal,
            options={"sweeps": Option(0, "Of each run; at 0, runs double in length")},
        ),
        Method(
            "clause-weighting",
            "Local search that raises the weights of the constraints it keeps breaking.",
            search=clause_weighting,
        ),
        Method(
            "hill-climb",
            "Climbing in constant time a move, with restarts; on a black box, with kicks.",
            search=_on_each_worker(graybox.hill_climb),
            propose=climb_blindly,
            options=climbing(radius=1),
        ),
        Method(
            "drils",
            "Iterated local search that recombines each local optimum with the next.",
            search=_on_each_worker(graybox.drils),
            options={
                "crossover": Option("dpx", "The partition crossover", ("px", "apx", "dpx")),
                "width": Option(5, "The greatest width that DPX eliminates", least=1, most=24),
                "kick": Option(0.0, "The share of variables changed; at 0, by degree", most=1),
                **climbing(radius=1),
            },
        ),
        Method(
            "hybrid-ga",
            "Uniform crossover and the Hamming-ball climber, in a knockout tournament.",
            search=_on_each_worker(graybox.hybrid_ga),
            options=climbing(radius=2),
        ),
        _eda("umda", "Draws each variable by its frequencies among the selected.", eda.umda),
        _eda(
            "pbil",
            "As umda, but the probabilities move only part of the way each generation.",
            eda.pbil,
            rate=Option(0.2, "How far they move", least=0.001, most=1),
        ),
        _eda(
            "fda",
            "Draws from a factorization of the problem's structure: exact if that is narrow.",
            eda.fda,
            width=Option(8, "A factor is given at most 2^width joint values", most=24),
        ),
    )
}
